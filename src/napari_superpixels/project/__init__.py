"""What Find objects works on: classes, scribbles and corrections on images, and their file."""

from .annotated_image import AnnotatedImage, working_pixel_size
from .answers import Answer
from .classes import Class
from .planning import plan_add, plan_cut, plan_delete, plan_merge
from .project import LastBatch, Project
from .storing import SUFFIX, load_project, save_project

__all__ = [
    "SUFFIX",
    "AnnotatedImage",
    "Answer",
    "Class",
    "LastBatch",
    "Project",
    "load_project",
    "plan_add",
    "plan_cut",
    "plan_delete",
    "plan_merge",
    "save_project",
    "working_pixel_size",
]
