"""Superpixels using the shortest gradient distance."""
