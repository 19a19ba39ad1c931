name: napari-superpixels
display_name: Superpixels
visibility: public
categories: [Segmentation, Annotation, Measurement]
contributions:
  commands:
    - id: napari-superpixels.regions
      title: Annotate, classify and measure regions
      python_name: napari_superpixels.widgets.regions:RegionsWidget
  widgets:
    - command: napari-superpixels.regions
      display_name: Regions
