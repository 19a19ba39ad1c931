"""The colours of classes that were given none, and the two ways to write a colour."""

from collections.abc import Iterable

Colour = tuple[int, int, int]

# Okabe and Ito's, which stay apart with any colour vision.
CLASS_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2")


def class_colour(index: int) -> Colour:
    """The colour of the class at this position, counted from 0."""
    return from_hex(CLASS_COLOURS[index % len(CLASS_COLOURS)])


def from_hex(colour: str) -> Colour:
    """Red, green and blue from "#rrggbb"."""
    red, green, blue = bytes.fromhex(colour[1:])
    return red, green, blue


def to_hex(colour: Iterable[int]) -> str:
    """The text "#rrggbb" for red, green and blue from 0 to 255."""
    return "#" + bytes(map(int, colour)).hex()
