"""Plants that a user has deleted, added, moved or relabelled in the `plants` layer."""

from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geopipe.core.errors import GeopipeError
from geopipe.core.manifest import STATE
from geopipe.core.records import write_json
from geopipe.core.settings import Settings
from geopipe.core.tables import plain_name
from geopipe.core.types import Array
from geopipe.export.gis.geopackage import LayerStream
from geopipe.export.gis.survey_files import SURVEY, read_plants
from geopipe.measures.declarations import PLANTS
from geopipe.measures.registry import kinds
from geopipe.survey.evidence.answers import NONE, Question

MOST_EDITS = 20_000

_WRITTEN, _ABOUT = f"{STATE}/plants.bin", f"{STATE}/plants.json"
_PLANT = np.dtype([("x", "<f8"), ("y", "<f8"), ("label", "S12")])


class _About(Settings):
    crs: str
    imagery: dict[str, tuple[str, ...]]
    """Each counting measure's stamps."""
    file: tuple[int, int]
    """The GeoPackage's size and time when it was written. While they hold, nothing was edited."""


def _file_stamp(folder: Path) -> tuple[int, int]:
    status = (folder / SURVEY).stat()
    return status.st_size, status.st_mtime_ns


class PlantStream(LayerStream):
    """Also keeps the plants as they were written, against which edits will show."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / SURVEY)
        self._folder = folder

    def __call__(self, name: str, frame: gpd.GeoDataFrame) -> None:
        super().__call__(name, frame)
        if name == PLANTS:
            plants = np.empty(len(frame), _PLANT)
            plants["x"], plants["y"] = shapely.get_coordinates(frame.geometry.to_numpy()).T
            plants["label"] = frame["label"].to_numpy(object)
            (self._folder / STATE).mkdir(exist_ok=True)
            with (self._folder / _WRITTEN).open("ab") as file:
                file.write(plants.tobytes())

    def finish(self, crs: str | None, imagery: Mapping[str, tuple[str, ...]]) -> None:
        """Once the GeoPackage is whole."""
        if crs and (self._folder / _WRITTEN).exists():
            write_json(
                self._folder / _ABOUT,
                _About(crs=crs, imagery=imagery, file=_file_stamp(self._folder)),
            )


def _by_place(x: Array, y: Array, labels: Array) -> pd.DataFrame:
    """Matched to the millimetre, since saving a layer anew may renumber it."""
    table = pd.DataFrame({"x": x, "y": y, "label": labels})
    return table.assign(
        x_mm=(1000 * table["x"]).round(), y_mm=(1000 * table["y"]).round()
    ).drop_duplicates(["x_mm", "y_mm"])


def _as_edited(path: Path, about: _About, owners: Mapping[str, str]) -> pd.DataFrame | None:
    if (layer := read_plants(path)) is None or "label" not in layer:
        return None
    layer = layer.to_crs(about.crs) if layer.crs else layer
    typed = layer["label"].fillna("").astype(str)
    labels = typed.map({each: plain_name(each) or next(iter(owners)) for each in typed.unique()})
    known = [
        *(label for kind in kinds().values() if kind.points for label in kind.points.labels),
        NONE,
    ]
    if not labels.isin(known).all():
        raise GeopipeError(
            f"{path} has a plant labelled '{typed[~labels.isin(known)].iloc[0]}'. Label it {', '.join(known[:-1])} or {NONE}, and run again."
        )
    places, index = shapely.get_coordinates(layer.geometry.to_numpy(), return_index=True)
    return _by_place(places[:, 0], places[:, 1], labels.to_numpy(object)[index])


def read_edits(folder: Path) -> list[Question]:
    """As answers. A plant that was moved is one deleted and one added."""
    if not all((folder / name).exists() for name in (_ABOUT, _WRITTEN, SURVEY)):
        return []
    about = _About.read(folder / _ABOUT)
    points = {name: found for name in about.imagery if (found := kinds()[name].points)}
    owners = {label: name for name, each in points.items() for label in each.labels}
    if (
        about.file == _file_stamp(folder)
        or (now := _as_edited(folder / SURVEY, about, owners)) is None
    ):
        return []
    written = np.fromfile(folder / _WRITTEN, _PLANT)
    was = _by_place(written["x"], written["y"], written["label"].astype(str))
    both = was.merge(now, "outer", ["x_mm", "y_mm"], suffixes=("_was", ""))
    both = both.fillna({"x": both["x_was"], "y": both["y_was"], "label": NONE, "label_was": NONE})
    is_edit = both["label"] != both["label_was"]
    if is_edit.sum() > MOST_EDITS:
        raise GeopipeError(
            f"{is_edit.sum():,} plants were edited in {folder / SURVEY}, and the limit is {MOST_EDITS:,}. Move that file away, and map again; to leave out ground, use `boundary`."
        )
    # The plants beside an added one were left standing, and it must not take their place.
    reach_m = max(each.ring_m for each in points.values())
    added = shapely.STRtree(
        shapely.points(both.loc[is_edit & (both["label_was"] == NONE), ["x", "y"]].to_numpy())
    )
    is_edit.iloc[
        added.query(shapely.points(both[["x", "y"]].to_numpy()), "dwithin", reach_m)[0]
    ] = True
    return [
        Question(
            measure=name,
            kind="plant",
            imagery=about.imagery[name],
            x=x,
            y=y,
            answer=label,
            is_added=owners.get(label_was) != name,
        )
        for x, y, label, label_was in both.loc[is_edit, ["x", "y", "label", "label_was"]].to_numpy()
        for name in dict.fromkeys(filter(None, (owners.get(label_was), owners.get(label))))
    ]
