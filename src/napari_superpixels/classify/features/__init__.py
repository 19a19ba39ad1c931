"""From a frame's pixels to regions with a row of features each."""
