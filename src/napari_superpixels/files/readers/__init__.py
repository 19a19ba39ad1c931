"""One module for each format in `formats.FORMATS`.

Each has ``read(path, series, lazy) -> RawImage``. One whose images may span several files also has
``source_files(path)``.
"""
