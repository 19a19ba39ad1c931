"""One module for each format of labels, with ``write(path, labels, metadata, progress)``."""
