"""`geopipe batch`."""

from pathlib import Path
from typing import Any

import pandas as pd

from geopipe.api import mapping
from geopipe.api.map_options import MapOptions
from geopipe.core.errors import GeopipeError
from geopipe.core.folder import is_output_folder, open_output
from geopipe.core.tables import write_csv
from geopipe.core.types import Progress, SomePath, no_progress
from geopipe.export.survey_files import read_summary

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


def batch(
    folder: SomePath, output: SomePath, *, progress: Progress = no_progress, **options: Any
) -> pd.DataFrame:
    """Map each subfolder and each GeoTIFF in `folder` as its own field. One row a field.

    A subfolder's own `boundary`, `plots` and `positions` files are used. A failure is recorded
    in its row, and does not stop the rest.
    """
    MapOptions.checked(options)
    entries = sorted(Path(folder).glob("[!.]*"))
    fields = [
        path
        for path in entries
        if path.suffix.lower() in (".tif", ".tiff")
        or (
            path.is_dir()
            and not is_output_folder(path)
            and path.resolve() != Path(output).resolve()
        )
    ]
    if not fields:
        raise GeopipeError(
            f"{folder} holds no fields. Give a folder with one subfolder or GeoTIFF for each."
        )
    stems = [path.stem.casefold() for path in fields]
    rows: list[dict[str, Any]] = []
    with open_output(Path(output), "batch") as results:
        for field in fields:
            name = (
                field.stem
                if field.is_file() and stems.count(field.stem.casefold()) == 1
                else field.name
            )
            try:
                mapping.map(
                    field, results.path / name, progress=progress, **options | _own_options(field)
                )
            except (
                Exception
            ) as error:  # even a fault of ours must not cost the night's other fields
                reason = str(error) if isinstance(error, GeopipeError) else repr(error)
                rows.append({"field": name, "status": "failed", "error": reason})
            else:
                totals = read_summary(results.path / name).get("totals", {})
                rows.append(
                    {
                        "field": name,
                        "status": "done",
                        "error": None,
                        "area_ha": totals.get("area_ha"),
                        **totals.get("means", {}),
                    }
                )
        table = pd.DataFrame(rows)
        write_csv(table, results.staging / "batch.csv")
        results.publish()
    return table
