"""Intrinsic manifold SLIC."""
