"""How long work tells its caller how far it is. Raising from the function cancels the work."""

from collections.abc import Callable

Progress = Callable[[float], object]  # called with the fraction done


def ignore(fraction: float) -> None:
    """A progress function for when nobody is watching."""


def reporter(progress: Progress | None) -> Progress:
    """The caller's `progress` argument, checked, as a function that can always be called."""
    if progress is None:
        return ignore
    if not callable(progress):
        raise TypeError(f"progress must be a function of the fraction done, not {progress!r}")
    return progress


def stage(report: Progress, start: float, stop: float) -> Progress:
    """A progress function for the part of the work between two fractions."""
    return lambda fraction: report(min(start + (stop - start) * fraction, stop))
