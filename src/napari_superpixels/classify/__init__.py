"""Teach a classifier with a few scribbles, then get classes and objects from many images."""

from .classes import COLOURS
from .features.exposure import Exposure
from .learn.doubt import Doubt
from .learn.lessons import Lesson
from .learn.outlines import PartlyOutlined
from .learn.region_classifier import Classification, Description, classify, describe, predict
from .model import Model, Result, load
from .prepared import Prepared, prepare
from .storing import SUFFIX, is_model
from .training import train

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
