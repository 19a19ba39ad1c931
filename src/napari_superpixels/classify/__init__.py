"""Teach a classifier with a few scribbles, then get classes and objects from many images."""

from .classes import COLOURS
from .doubt import Doubt
from .given_regions import Classification, Description, classify, describe, predict
from .learn.marks import PartlyOutlined
from .lessons import Lesson
from .model import Model, Result, load
from .normalise.exposure import Exposure
from .prepared import Prepared, prepare
from .quality import Quality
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
    "Quality",
    "Result",
    "classify",
    "describe",
    "is_model",
    "load",
    "predict",
    "prepare",
    "train",
]
