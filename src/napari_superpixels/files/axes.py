"""Axis letters: checking those given, and guessing those that a file leaves out."""

from ..core.image.axes import MAX_AUTO_CHANNELS

LETTERS = "TCZYX"
SPATIAL = "ZYX"

_READINGS = {
    3: ("CYX", "ZYX", "TYX"),
    4: ("CZYX", "ZCYX", "TCYX", "TZYX", "ZYXC", "TYXC"),
    5: ("TCZYX", "TZCYX", "TZYXC"),
}


def are_valid(axes: str) -> bool:
    """Whether these are distinct letters of TCZYX, with Y and X among them."""
    return len(set(axes)) == len(axes) and set("YX") <= set(axes) <= set(LETTERS)


def check_axes(axes: str, shape: tuple[int, ...]) -> str:
    """`axes` in capitals; ValueError unless it names each axis of `shape`."""
    if not isinstance(axes, str):
        raise TypeError(f'axes must be a string such as "ZYX", not {axes!r}')
    if len(axes) != len(shape) or not are_valid(axes.upper()):
        raise ValueError(
            f"axes={axes!r} (--axes) does not fit shape {shape}: give {len(shape)} different "
            f"letters from {LETTERS}, with Y and X among them"
        )
    return axes.upper()


def guess_axes(shape: tuple[int, ...]) -> str:
    """The axes of an unlabelled array, by the rule of ``channel_axis="auto"``."""
    if len(shape) == 2:
        return "YX"
    if len(shape) in (3, 4) and shape[-1] <= MAX_AUTO_CHANNELS:
        return "ZYXC"[-len(shape) :]
    if len(shape) == 3 and not 2 <= shape[0] <= MAX_AUTO_CHANNELS:
        return "ZYX"
    *others, last = _READINGS[len(shape)]
    raise ValueError(
        f"the axes of shape {shape} are ambiguous: they could be {', '.join(others)} or {last} "
        f'(T time, C channels, Z slices). Say which, as in axes="{others[0]}" or --axes {others[0]}'
    )
