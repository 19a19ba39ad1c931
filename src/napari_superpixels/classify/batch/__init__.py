"""Classifying as a job of the pipeline: each image's labels, rows and pictures, and the report."""

from .applying import Report, classify_batch

__all__ = ["Report", "classify_batch"]
