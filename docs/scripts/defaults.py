"""Makes the API page show a default as its value, 300, and not as `options.N_SEGMENTS.default`."""

import inspect

import griffe


class DefaultValues(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: object) -> None:
        for parameter in func.parameters:
            if str(parameter.default).endswith(".default"):
                signature = inspect.signature(griffe.dynamic_import(func.path))
                parameter.default = repr(signature.parameters[parameter.name].default)
