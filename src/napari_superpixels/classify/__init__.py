"""Teach a classifier with a few scribbles, then get classes and objects from many images."""

from .classes import COLOURS
from .features.exposure import Exposure
from .features.prepared import Prepared, prepare
from .model.doubt import Doubt
from .model.lessons import Lesson
from .model.model import Model, Result, load
from .model.outlines import PartlyOutlined
from .model.region_classifier import Classification, Description, classify, describe, predict
from .model.storing import SUFFIX, is_model
from .model.training import train

__all__ = [
    "COLOURS",
    "SUFFIX",
    "Classification",
    "Description",
    "Doubt",
    "Exposure",
    "Lesson",
    "Model",
    "PartlyOutlined",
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
