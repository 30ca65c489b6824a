"""What the worker does. Each returns only what the page needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopipe
from geopipe.app.worker import report
from geopipe.export.web.tiles import MERCATOR, Tiles
from geopipe.export.words import season as words
from geopipe.export.words.units import Units
from geopipe.imagery.discover import discover
from geopipe.imagery.mosaic import Mosaic
from geopipe.options.farming import SeasonOptions
from geopipe.options.mapping import InspectOptions
from geopipe.pipeline.inspection import Inspected, inspect_found
from geopipe.pipeline.map.sources import usable_orthos


def call(verb: str, values: Mapping[str, Any]) -> None:
    function = getattr(geopipe, verb)
    is_watched = "progress" in function.__signature__.parameters
    function(**values, **{"progress": report} if is_watched else {})


@dataclass(frozen=True)
class Looked:
    files: list[Inspected]
    photos: dict[str, Path]
    """By the names that a survey gives them."""
    tiles: Tiles | None


def look(values: Mapping[str, Any], cache: Path) -> Looked:
    options = InspectOptions(**values)
    found = discover(options.inputs, options.bands)
    orthos = usable_orthos(found.orthos, has_photos=True)
    return Looked(
        inspect_found(found, options, with_area=False),
        {photo.name: photo.path for photo in found.photos},
        Tiles.prepare(Mosaic.of(orthos, MERCATOR), cache, report) if orthos else None,
    )


@dataclass(frozen=True)
class SeasonShown:
    decision: list[str]
    grass: list[str]
    wedge_png: bytes | None
    paddocks: list[list[str]]
    nitrogen: list[str]
    room: list[list[str]]
    report: Path


def season(farm: Path) -> SeasonShown:
    from geopipe.export.report.season_pdf import wedge_png
    from geopipe.pipeline.farm.season import REPORT, sum_up_season

    found = sum_up_season(SeasonOptions(farm))
    units, walk = (
        Units(found.rules.settings.units == "us"),
        found.walks[-1] if found.walks else None,
    )
    return SeasonShown(
        words.decision(found, units),
        [*(words.grass_lines(walk, units) if walk else ()), *words.clover_line(found)],
        wedge_png(walk, units) if walk and len(walk.wedge) else None,
        words.paddock_table(found, units),
        words.nitrogen_lines(found, units),
        words.nitrogen_table(found, units),
        farm / REPORT,
    )
