"""Depth without holes, from the superpixels around them."""
