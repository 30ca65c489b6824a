"""What a survey has to show besides its numbers: marked ground, and pictures."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
from PIL import Image

from geopipe.core.manifest import STATE
from geopipe.core.types import Array
from geopipe.farming.changes import sure_changes
from geopipe.measures.declarations import Layer
from geopipe.measures.registry import derived_layer, kinds, kinds_in
from geopipe.survey.survey import Survey

PREVIEW, OVERLAYS = f"{STATE}/preview.tif", "overlays"
MOST_THUMBNAILS = 400
MARKED = "Each plant that was found has a ring: blue for the crop, and orange for weeds and docks."
_THUMBNAILS = f"{STATE}/thumbnails.npz"
_SHOWN, _SIDE_PX = 3, 560


def derived_layers(survey: Survey) -> dict[str, gpd.GeoDataFrame]:
    layers: dict[str, gpd.GeoDataFrame] = {}
    for kind in kinds_in(survey.main_layer.columns):
        layers |= kind.derived_layers(survey.cells, survey.summary)
    if survey.cells is not None and (comparison := survey.summary.comparison):
        layers |= sure_changes(survey.cells, comparison)
    return layers


def marked_ground(survey: Survey) -> list[tuple[Layer, gpd.GeoDataFrame]]:
    """Such as that to replant."""
    found = ((derived_layer(name), frame) for name, frame in derived_layers(survey).items())
    return [(layer, frame) for layer, frame in found if layer and layer.label and len(frame)]


def save_thumbnails(folder: Path, thumbnails: Mapping[str, Array]) -> None:
    (folder / STATE).mkdir(exist_ok=True)
    np.savez(folder / _THUMBNAILS, *thumbnails.values(), names=np.array(list(thumbnails), str))


def _middle(path: Path) -> bytes:
    with Image.open(path) as picture:
        side = min(*picture.size, max(_SIDE_PX, min(picture.size) // 2))
        left, top = ((each - side) // 2 for each in picture.size)
        part = picture.crop((left, top, left + side, top + side))
    part.thumbnail((_SIDE_PX, _SIDE_PX))
    part.save(buffer := io.BytesIO(), "jpeg", quality=80)
    return buffer.getvalue()


@dataclass(frozen=True)
class Pictures:
    """Those in a survey's folder, or in the one where it is being staged."""

    folder: Path
    overlays: Path | None = None
    """Another folder, if that has the marked ones."""

    @property
    def preview(self) -> Path | None:
        return path if (path := self.folder / PREVIEW).exists() else None

    @cached_property
    def thumbnails(self) -> dict[str, bytes]:
        """A JPEG for each of some photos, by name."""
        if not (self.folder / _THUMBNAILS).exists():
            return {}
        with np.load(self.folder / _THUMBNAILS, allow_pickle=False) as arrays:
            names = enumerate(arrays["names"])
            return {str(name): arrays[f"arr_{index}"].tobytes() for index, name in names}

    @property
    def marked(self) -> list[bytes]:
        """JPEGs of a few places with their plants ringed, spread evenly and not chosen."""
        names = [kind.points.name for kind in kinds().values() if kind.points]
        paths = sorted(
            path
            for name in names
            for pattern in (f"**/*.{name}.jpg", f"{name}_*_E*_N*.jpg")
            for path in ((self.overlays or self.folder) / OVERLAYS).glob(pattern)
        )
        return [_middle(path) for path in paths[:: max(len(paths) // _SHOWN, 1)][:_SHOWN]]
