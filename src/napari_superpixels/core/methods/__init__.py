"""The superpixel methods, one file for each step of an algorithm."""
