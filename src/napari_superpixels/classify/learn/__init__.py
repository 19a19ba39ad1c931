"""Teaching a model, applying it, and its file."""
