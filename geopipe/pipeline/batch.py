"""`geopipe batch`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from geopipe.core.errors import GeopipeError
from geopipe.core.folder import is_output_folder, open_output
from geopipe.core.tables import write_csv
from geopipe.options.mapping import BatchOptions, MapOptions
from geopipe.pipeline.map.run import map_survey
from geopipe.survey.summary import GroundTotals

_OWN_FILES = {
    "boundary": (".gpkg", ".geojson", ".shp", ".zip", ".kml", ".kmz", ".gml"),
    "plots": (".gpkg", ".geojson", ".shp", ".zip", ".kml", ".kmz", ".gml"),
    "positions": (".csv", ".xlsx", ".gpx"),
}


def _own_options(field: Path) -> dict[str, Path]:
    files = sorted(field.iterdir()) if field.is_dir() else []
    return {
        path.stem.lower(): path
        for path in files
        if path.suffix.lower() in _OWN_FILES.get(path.stem.lower(), ())
    }


@dataclass(frozen=True)
class Outcome:
    field: str
    totals: GroundTotals | None = None
    error: str | None = None


def as_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    return pd.DataFrame(
        {"field": each.field, "status": "failed" if each.error else "done", "error": each.error}
        | (
            {"area_ha": each.totals.area_ha, **each.totals.means}
            if each.totals
            else {"area_ha": None}
        )
        for each in outcomes
    )


def _mapped(field: Path, output: Path, options: BatchOptions) -> Outcome:
    try:
        survey = map_survey(
            MapOptions.among(options, inputs=field, output=output, **_own_options(field))
        )
    except Exception as error:  # even a fault of ours must not cost the night's other fields
        return Outcome(
            output.name, error=str(error) if isinstance(error, GeopipeError) else repr(error)
        )
    return Outcome(output.name, survey.summary.totals)


def map_each(options: BatchOptions) -> list[Outcome]:
    folder, output = options.folder, options.output
    entries = sorted(folder.glob("[!.]*"))
    fields = [
        path
        for path in entries
        if path.suffix.lower() in (".tif", ".tiff")
        or (path.is_dir() and not is_output_folder(path) and path.resolve() != output.resolve())
    ]
    if not fields:
        raise GeopipeError(
            f"{folder} holds no fields. Give a folder with one subfolder or GeoTIFF for each."
        )
    stems = [path.stem.casefold() for path in fields]
    outcomes = []
    with open_output(output, "batch") as results:
        for field in fields:
            is_plain = field.is_file() and stems.count(field.stem.casefold()) == 1
            outcomes.append(
                _mapped(field, output / (field.stem if is_plain else field.name), options)
            )
        write_csv(as_table(outcomes), results.staging / "batch.csv")
        results.publish()
    return outcomes
