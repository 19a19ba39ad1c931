"""The napari widgets. They turn layers into arguments and results into layers."""
