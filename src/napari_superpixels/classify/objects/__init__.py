"""From a class's pixels to numbered objects."""
