"""Exactly K connected superpixels for scientific images."""
