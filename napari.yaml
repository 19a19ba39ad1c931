name: napari-superpixels
display_name: Superpixels
visibility: public
categories: [Segmentation, Annotation, Measurement]
contributions:
  commands:
    - id: napari-superpixels.segment
      title: Superpixels
      python_name: napari_superpixels.widgets.segment.widget:SegmentWidget
    - id: napari-superpixels.photograph
      title: Open the photograph sample
      python_name: napari_superpixels.samples:photograph
    - id: napari-superpixels.histology
      title: Open the histology sample
      python_name: napari_superpixels.samples:histology
    - id: napari-superpixels.rgbd
      title: Open the RGB-D sample
      python_name: napari_superpixels.samples:rgbd
    - id: napari-superpixels.objects
      title: Find objects from scribbles
      python_name: napari_superpixels.widgets.objects:ObjectsWidget
    - id: napari-superpixels.regions
      title: Annotate and measure regions
      python_name: napari_superpixels.widgets.regions:RegionsWidget
    - id: napari-superpixels.evaluate
      title: Evaluate and compare superpixels
      python_name: napari_superpixels.widgets.evaluate:EvaluateWidget
    - id: napari-superpixels.read
      title: Open images and labels with their axes and pixel size
      python_name: napari_superpixels.widgets.layers.reader:get_reader
    - id: napari-superpixels.write
      title: Save labels with their axes and pixel size, or their outlines
      python_name: napari_superpixels.widgets.layers.writer:write
  readers:
    - command: napari-superpixels.read
      accepts_directories: true
      filename_patterns:
        ["*.tif", "*.tiff", "*.btf", "*.tf8", "*.zarr", "*.png", "*.jpg", "*.jpeg", "*.npy",
         "*.svs", "*.ndpi", "*.czi", "*.nd2", "*.lif", "*.mrc", "*.mrcs", "*.map", "*.rec", "*.st",
         "*.mrc.gz", "*.map.gz", "*.nii", "*.nii.gz", "*.dcm", "*.dicom", "*.ima",
         "*.companion.ome", "*.geojson", "*.geojson.gz", "*.roi", "*.zip"]
  writers:
    - command: napari-superpixels.write
      display_name: labels with pixel size
      layer_types: [labels]
      filename_extensions: [.tif, .tiff, .ome.tif, .ome.tiff, .zarr, .ome.zarr, .nii, .nii.gz, .mrc]
    - command: napari-superpixels.write
      display_name: outlines for QuPath
      layer_types: [labels]
      filename_extensions: [.geojson]
    - command: napari-superpixels.write
      display_name: ROI set for Fiji
      layer_types: [labels]
      filename_extensions: [.zip]
  widgets:
    - command: napari-superpixels.objects
      display_name: Find objects
      tabify: true
    - command: napari-superpixels.segment
      display_name: Segment
      tabify: true
    - command: napari-superpixels.regions
      display_name: Regions
      tabify: true
    - command: napari-superpixels.evaluate
      display_name: Evaluate and compare
      tabify: true
  menus:
    napari/layers/segment:
      - command: napari-superpixels.objects
      - command: napari-superpixels.segment
  sample_data:
    - command: napari-superpixels.photograph
      key: photograph
      display_name: Photograph
    - command: napari-superpixels.histology
      key: histology
      display_name: Histology
    - command: napari-superpixels.rgbd
      key: rgbd
      display_name: RGB-D
