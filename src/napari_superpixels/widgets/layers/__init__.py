"""Layers to pictures, and results to layers. It needs napari, but no Qt."""
