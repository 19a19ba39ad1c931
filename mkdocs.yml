site_name: napari-superpixels
site_description: Superpixels for images, RGB-D and volumes, in napari and Python
use_directory_urls: false  # so that the built site also opens from a folder

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so the site loads nothing from elsewhere
extra_css: [style.css]

nav:
  - Home: README.md
  - Get started: get-started.md
  - Guides to superpixels:
      - guides/segment.md
      - guides/volumes.md
      - guides/depth.md
      - guides/movies.md
      - guides/large-images.md
      - guides/annotate.md
      - guides/evaluate.md
      - guides/scikit-image.md
  - Guides to objects:
      - guides/objects.md
      - guides/plate.md
      - guides/measure.md
      - guides/check.md
      - guides/qupath-and-fiji.md
  - Reference:
      - reference/methods.md
      - reference/metrics.md
      - reference/reading.md
      - reference/formats.md
      - reference/batches.md
      - reference/teaching.md
      - reference/assays.md
      - reference/tables.md
      - reference/command.md
      - reference/api.md
  - Benchmarks:
      - benchmarks/accuracy.md
      - benchmarks/speed.md
      - benchmarks/objects.md
      - benchmarks/papers.md
      - benchmarks/data.md
  - Developers:
      - CONTRIBUTING.md
      - developers/architecture.md
      - developers/methods.md
      - developers/learner.md
      - developers/stored-files.md
  - CHANGELOG.md

exclude_docs: /scripts/
hooks: [docs/scripts/hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, src]

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warnings: false }  # `**options` are described one by one
            extensions: [docs/scripts/defaults.py]
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
