"""Superpixels of a picture: their recipe, the work on its frames, and the job of a batch."""
