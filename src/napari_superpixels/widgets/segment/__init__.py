"""The Segment widget, and the same from the console.

A `Request` holds the picture of the chosen layers and a recipe, `compute` yields its frames, and
`Output` makes layers of those.
"""
