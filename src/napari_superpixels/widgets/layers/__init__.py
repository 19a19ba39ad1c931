"""Layers to pictures, and results to layers. Only `chooser` needs Qt."""
