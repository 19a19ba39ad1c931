"""`load_project`, for those who come to a project from its model."""

from ..project import load_project

__all__ = ["load_project"]
