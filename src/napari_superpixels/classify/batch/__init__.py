"""Batches of objects: each image's labels, rows and pictures, and the folder's report."""

from .applying import Report, classify_batch, measure_batch

__all__ = ["Report", "classify_batch", "measure_batch"]
