"""Brings each image to the scale of the taught ones: its channels, pixel size and light."""
