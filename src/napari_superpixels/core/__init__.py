"""Arrays in, arrays out: the methods, the metrics and the region tools, with no GUI."""
