"""Kernels on a padded pixel grid that any method may use."""
