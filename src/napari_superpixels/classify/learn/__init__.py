"""The three learners, for regions, pixels and joins, and how marks teach them."""
