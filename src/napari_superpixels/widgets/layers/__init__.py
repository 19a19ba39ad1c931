"""Layers to pictures, and results to layers. Only `pickers` needs Qt."""
