"""What every dock needs: forms, choosing layers, and background work."""

from .jobs import BackgroundTask

__all__ = ["BackgroundTask"]
