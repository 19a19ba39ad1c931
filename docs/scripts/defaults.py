"""Makes the API page show a default as its value, 300, and not as `options.N_SEGMENTS.default`."""

import griffe


class DefaultValues(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: object) -> None:
        for parameter in func.parameters:
            path = getattr(parameter.default, "canonical_path", "")
            is_constant = path.removesuffix(".default").rpartition(".")[2].isupper()
            needs_napari = ".widgets." in path
            if is_constant and path.startswith("napari_superpixels.") and not needs_napari:
                parameter.default = repr(griffe.dynamic_import(path))
