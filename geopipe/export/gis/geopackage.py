"""GeoPackages whose layers open styled in QGIS."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError, FeatureError

from geopipe.core.files import for_ogr
from geopipe.export.colours import Marks
from geopipe.export.gis.styles import layer_style
from geopipe.measures.registry import derived_layer

_STYLES_TABLE = """
CREATE TABLE IF NOT EXISTS layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT, f_table_schema TEXT,
    f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT,
    useAsDefault BOOLEAN, description TEXT, owner TEXT, ui TEXT, update_time DATETIME);
INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier)
    VALUES ('layer_styles', 'attributes', 'layer_styles');
"""
_GEOMETRY_TYPES = {"photos": "Polygon", "zones": "Polygon"}


@contextmanager
def _as_os_error() -> Iterator[None]:
    """A full disk reaches us as one of these."""
    try:
        yield
    except (DataSourceError, DataLayerError, FeatureError, sqlite3.OperationalError) as error:
        raise OSError(str(error)) from error


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """SQLite ignores case in column names, and keeps two for itself."""
    taken = {"fid", "geom"}
    names = []
    for name in map(str, frame.columns):
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        names.append(name)
    return frame.set_axis(names, axis=1).reset_index(drop=True)


def write_layer(
    path: Path,
    name: str,
    frame: pd.DataFrame,
    append: bool = False,
    hidden: Sequence[str] = (),
    marks: Marks | None = None,
) -> None:
    """Write or replace a layer, with its style. A style that the user saved stays their default."""
    frame = _storable(frame)
    is_spatial = isinstance(frame, gpd.GeoDataFrame)
    derived = derived_layer(name)
    kind = derived.geometry if derived else _GEOMETRY_TYPES.get(name, "MultiPolygon")
    with _as_os_error(), for_ogr(path) as target:
        pyogrio.write_dataframe(
            frame,
            target,
            name,
            driver="GPKG",
            append=append,
            geometry_type=kind if is_spatial else None,
            promote_to_multi=is_spatial and kind == "MultiPolygon",
            dataset_options={"VERSION": "1.2"},
        )
        if append or not is_spatial:
            return
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(_STYLES_TABLE)
            database.execute(
                "DELETE FROM layer_styles WHERE f_table_name = ? AND owner = 'geopipe'", (name,)
            )
            database.execute(
                "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column, styleName, styleQML, owner, useAsDefault) "
                "VALUES ('', '', ?1, 'geom', ?1, ?2, 'geopipe', NOT EXISTS (SELECT 1 FROM layer_styles WHERE f_table_name = ?1 AND useAsDefault))",
                (name, layer_style(name, frame, hidden, marks)),
            )


class LayerStream:
    """Appends batches to the layers of one GeoPackage."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._started: set[str] = set()

    def __call__(self, name: str, frame: gpd.GeoDataFrame) -> None:
        if len(frame) or name not in self._started:
            write_layer(self._path, name, frame, append=name in self._started)
            self._started.add(name)
