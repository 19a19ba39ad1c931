"""Any job on many images: their names, what is due, the folder's tables, and the workers."""
