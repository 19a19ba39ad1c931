"""Teaching by hand: classes, scribbles and corrections on several images, and their file."""

from .annotated_image import AnnotatedImage, working_pixel_size
from .classes import Class
from .corrections import Correction, Objects, plan_cut, plan_delete, plan_merge
from .project import Answer, Project
from .storing import SUFFIX, load_project, save_project

__all__ = [
    "SUFFIX",
    "AnnotatedImage",
    "Answer",
    "Class",
    "Correction",
    "Objects",
    "Project",
    "load_project",
    "plan_cut",
    "plan_delete",
    "plan_merge",
    "save_project",
    "working_pixel_size",
]
