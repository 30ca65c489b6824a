"""Vector files that GDAL writes."""

from pathlib import Path

import geopandas as gpd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError, FeatureError

from geopipe.core.files import for_ogr
from geopipe.export.machine.names import xml_text


def write_vector(frame: gpd.GeoDataFrame, path: Path, **options: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with for_ogr(path) as target:
            pyogrio.write_dataframe(frame.reset_index(drop=True), target, **options)
    except (DataSourceError, DataLayerError, FeatureError) as error:
        raise OSError(str(error)) from error


def write_kml(frame: gpd.GeoDataFrame, path: Path) -> None:
    """Google Earth renders a placemark's text as HTML, so a user's names can hold no tag."""
    text = frame.select_dtypes(["object", "string"]).columns
    inert = frame[text].map(lambda value: xml_text(str(value)).replace("<", "‹").replace(">", "›"))
    write_vector(frame.assign(**inert), path, driver="LIBKML")
