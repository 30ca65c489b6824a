"""The classes of a sward mask, shared by the simulator, training and mapping."""

from enum import IntEnum


class Sward(IntEnum):
    """Pixel values of a sward mask. Dead matter and stones count as soil."""

    SOIL = 0
    GRASS = 1
    CLOVER = 2
    WEED = 3


SWARD_CLASSES = tuple(member.name.lower() for member in Sward)
UNLABELLED = 255
OTHER, CROP, WRONG_SCALE = range(len(Sward), len(Sward) + 3)
"""A model's answers for what is not pasture: water, road or false colour; a sown crop and the
ground between its plants; and pasture whose leaves are several times too large or too small."""
