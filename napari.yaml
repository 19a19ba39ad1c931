name: napari-superpixels
display_name: Superpixels
visibility: public
categories: [Segmentation, Annotation, Measurement]
contributions:
  commands: []
