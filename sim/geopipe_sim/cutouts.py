"""Real plants and soil from folders of pictures."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from geopipe.core.classes import Sward
from geopipe.core.errors import UnreadableFileError
from geopipe.core.types import Array
from geopipe_sim.leaves import Outline, heading, make_leaves, vary_colour
from geopipe_sim.noise import log_uniform
from geopipe_sim.plants import PLANT_AREA_MM2

_LENGTH_MM = {Sward.CLOVER: (15, 45), Sward.GRASS: (50, 150), Sward.WEED: (30, 160)}
_LARGEST_SIDE_PX = 384


@dataclass(frozen=True)
class Materials:
    """RGBA cut-outs with their classes, and soil photos. Empty means all procedural."""

    cutouts: tuple[Array, ...] = ()
    labels: tuple[Sward, ...] = ()
    soils: tuple[Array, ...] = ()
    thatches: tuple[Array, ...] = ()
    """Close photos of pasture, which lend their texture to dead grass."""


def _pictures(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in suffixes)
    if not paths:
        raise UnreadableFileError(f"{folder} holds no {' or '.join(suffixes)} files.")
    return paths


def _read(path: Path, mode: str, largest_side_px: int) -> Array:
    try:
        with Image.open(path) as image:
            if mode == "RGBA" and not image.has_transparency_data:
                raise UnreadableFileError(f"{path} has no transparency. Cut-outs must be RGBA.")
            converted = image.convert(mode)
    except OSError as error:
        raise UnreadableFileError(f"{path} is not a readable picture. Remove it.") from error
    converted.thumbnail((largest_side_px, largest_side_px))
    return np.asarray(converted)


def _label(path: Path) -> Sward:
    name = path.parent.name.lower()
    if "clover" in name:
        return Sward.CLOVER
    return Sward.GRASS if "grass" in name else Sward.WEED


def load_materials(
    cutout_folders: Iterable[Path], soil_folder: Path | None, thatch_folder: Path | None = None
) -> Materials:
    """A cut-out is clover or grass when its folder's name says so, and otherwise a weed."""
    paths = [path for folder in cutout_folders for path in _pictures(folder, (".png",))]
    soils, thatches = (
        _pictures(folder, (".jpg", ".jpeg", ".png")) if folder else []
        for folder in (soil_folder, thatch_folder)
    )
    return Materials(
        cutouts=tuple(_read(path, "RGBA", _LARGEST_SIDE_PX) for path in paths),
        labels=tuple(_label(path) for path in paths),
        soils=tuple(_read(path, "RGB", 1024) for path in soils),
        thatches=tuple(_read(path, "RGB", _LARGEST_SIDE_PX) for path in thatches),
    )


def cutout_plants(
    rng: np.random.Generator, centres_mm: Array, green_hsv: Array, label: Sward, source: Materials
) -> Array:
    """Cut-outs of one class, with as much leaf area as procedural plants would have."""
    length_mm = log_uniform(rng, *_LENGTH_MM[label])
    copies = rng.poisson(PLANT_AREA_MM2 / (0.3 * length_mm**2), len(centres_mm))
    points_mm = np.repeat(centres_mm, copies, axis=0)
    count = len(points_mm)
    angle = rng.uniform(0, 2 * np.pi, count)
    size_mm = length_mm * rng.uniform(0.75, 1.25, count)
    return make_leaves(
        count,
        base_mm=points_mm + rng.normal(0, 15, (count, 2)) - heading(angle) * size_mm[:, None] / 2,
        angle=angle,
        length_mm=size_mm,
        width_mm=size_mm,
        height=rng.uniform(0.4 * (label == Sward.WEED), 1.1, count),
        hsv=vary_colour(rng, green_hsv, count),
        outline=Outline.CUTOUT,
        label=label,
        cutout=rng.choice(np.flatnonzero(np.array(source.labels) == label), count),
    )
