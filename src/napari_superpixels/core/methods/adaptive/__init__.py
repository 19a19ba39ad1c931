"""The project's own method, its hierarchy, and its border refinement."""
