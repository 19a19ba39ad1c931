"""Teach a classifier with a few scribbles, then get classes and objects from many images."""

from .given import Classification, Description, classify, describe, predict
from .levels import Levels
from .model import Model, Result
from .prepared import Prepared, prepare
from .storing import SUFFIX, is_model, load
from .training import COLOURS, train

__all__ = [
    "COLOURS",
    "SUFFIX",
    "Classification",
    "Description",
    "Levels",
    "Model",
    "Prepared",
    "Result",
    "classify",
    "describe",
    "is_model",
    "load",
    "predict",
    "prepare",
    "train",
]
