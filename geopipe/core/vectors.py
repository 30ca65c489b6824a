"""Vector files as users have them."""

import glob
import re
import shutil
import warnings
import zipfile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.files import check_name, decoded, for_ogr
from geopipe.core.folder import settle
from geopipe.core.geodesy import WGS84
from geopipe.core.notes import note
from geopipe.core.sources import InMemory, Source

MAX_UNPACKED_BYTES = 4_000_000_000
_MOST_ZIP_DEPTH = 3
_SUFFIXES = (".shp", ".gpkg", ".geojson", ".json", ".kml", ".gml", ".gpx", ".fgb")
_COMPANIONS = (".shx", ".dbf", ".prj", ".cpg", ".xsd", ".gfs")
_ZIPS = (".zip", ".kmz")
# Reading GML would otherwise fetch its schema from the web, and write a file beside it.
_GML_OPTIONS = {"DOWNLOAD_SCHEMA": "NO", "WRITE_GFS": "NO"}
_FARM_SPAN_DEG = 1.0

Layers = list[tuple[str, gpd.GeoDataFrame]]


def _not_readable(path: Path) -> UnreadableFileError:
    return UnreadableFileError(
        f"{path} is not a vector file that geopipe reads. Give a shapefile, GeoPackage, GeoJSON, KML, KMZ, GML or a zip of one."
    )


def _unpacked(path: Path, folder: Path) -> list[Path]:
    """The vector files in a zip, and in the zips within it."""
    found, waiting, size = [], [(path, 1)], 0
    homes: dict[object, Path] = {}
    for source, depth in waiting:
        with zipfile.ZipFile(source) as archive:
            for item in archive.infolist():
                name = PurePosixPath(item.filename.replace("\\", "/"))
                suffix = name.suffix.lower()
                if suffix not in (*_SUFFIXES, *_COMPANIONS, *_ZIPS) or "__MACOSX" in name.parts:
                    continue
                if (size := size + item.file_size) > MAX_UNPACKED_BYTES or depth > _MOST_ZIP_DEPTH:
                    raise UnreadableFileError(
                        f"{path} unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB, or holds zips more than {_MOST_ZIP_DEPTH} deep. Unpack it, and give the one file."
                    )
                home = homes.setdefault((source, name.with_suffix("")), folder / str(len(homes)))
                home.mkdir(exist_ok=True)
                target = home / (re.sub(r"\W", "_", name.stem) + suffix)
                with archive.open(item) as packed, target.open("wb") as file:
                    shutil.copyfileobj(packed, file)
                found += [target] * (suffix in _SUFFIXES)
                waiting += [(target, depth + 1)] * (suffix in _ZIPS)
    return found


def _encoding(shapefile: Path, shown: Path) -> dict[str, str]:
    """With no .cpg and no code page in its header, GDAL takes any shapefile for Latin-1."""
    beside = {
        each.suffix.lower(): each
        for each in shapefile.parent.glob(f"{glob.escape(shapefile.stem)}.*")
    }
    if ".cpg" in beside or ".dbf" not in beside:
        return {}
    table = beside[".dbf"].read_bytes()
    if table[29:30] not in (b"\0", b"\x57"):
        return {}
    words = b" ".join(
        table[int.from_bytes(table[8:10], "little") :].rstrip(b"\x1a").replace(b"\0", b" ").split()
    )
    return {"encoding": "utf-8" if decoded(words, shown).encode() == words else "cp1252"}


def _layers_of(source: Path, shown: Path, only: str | None) -> Layers:
    suffix = source.suffix.lower()
    options: dict[str, Any] = {"force_2d": True, "on_invalid": "fix"}
    if suffix == ".gml":
        return [("", pyogrio.read_dataframe(source, **options, **_GML_OPTIONS))]
    options |= _encoding(source, shown) if suffix == ".shp" else {}
    # By number, since the folders of a KML file may share a name.
    return [
        (name, pyogrio.read_dataframe(source, number, **options))
        for number, (name, kind) in enumerate(pyogrio.list_layers(source))
        if kind and only in (None, name)
    ]


def _file_layers(path: Path, only: str | None) -> Layers:
    check_name(path)
    settle(path.parent)
    if not path.exists():
        raise UnreadableFileError(f"{path} does not exist. Check the name.")
    if not path.is_file() or path.suffix.lower() not in (*_SUFFIXES, *_ZIPS):
        raise _not_readable(path)
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            TemporaryDirectory() as scratch,
            for_ogr(path) as plain,
        ):
            sources = _unpacked(path, Path(scratch)) if path.suffix.lower() in _ZIPS else [plain]
            layers = [layer for source in sources for layer in _layers_of(source, path, only)]
    except UnicodeDecodeError as error:
        raise UnreadableFileError(
            f"{path} holds text that is not in the encoding that it states. If it is a shapefile, correct or remove its .cpg file."
        ) from error
    except (
        DataSourceError,
        DataLayerError,
        zipfile.BadZipFile,
        OSError,
        ValueError,
        RuntimeError,
    ) as error:
        raise UnreadableFileError(
            f"{path} cannot be read as a vector file. Check that it is whole (a shapefile needs its .shx), or export it again."
        ) from error
    if not sources:
        raise _not_readable(path)
    return [(name, layer) for name, layer in layers if isinstance(layer, gpd.GeoDataFrame)]


def _frame_layer(given: InMemory) -> Layers:
    frame = given.frame
    if not isinstance(frame, gpd.GeoDataFrame):
        raise GeopipeError(f"{given} has no geometry. Give a GeoDataFrame.")
    columns = pd.DataFrame(frame.drop(columns=frame.geometry.name)).rename(columns=str)
    columns = columns.reset_index(drop=frame.index.name in (None, *frame.columns))
    return [("", gpd.GeoDataFrame(columns, geometry=frame.force_2d().to_numpy(), crs=frame.crs))]


def read_layers(path: Source, only: str | None = None) -> Layers:
    """Every layer that has geometry, or the one named `only`, with its name."""
    layers = _frame_layer(path) if isinstance(path, InMemory) else _file_layers(path, only)
    return [(name, layer[~layer.is_empty & ~layer.geometry.isna()]) for name, layer in layers]


def _in_degrees(path: Source, layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    bounds = layer.total_bounds
    could_be_degrees = (np.abs(bounds) <= [360, 90, 360, 90]).all()
    if layer.crs is None or not (layer.crs.is_geographic or layer.crs.is_projected):
        if not could_be_degrees or (bounds[2:] - bounds[:2]).max() > _FARM_SPAN_DEG:
            raise UnreadableFileError(
                f"{path} has no CRS. Put its .prj file beside it, or assign one in QGIS."
            )
        note(
            f"{path.name} states no CRS; its coordinates were taken as WGS84 longitude and latitude."
        )
        return layer.set_crs(WGS84, allow_override=True)
    if layer.crs.is_geographic and not could_be_degrees:
        raise UnreadableFileError(
            f"{path} says it is in degrees, but its coordinates are not longitude, latitude. Assign its true CRS in QGIS."
        )
    return layer.to_crs(WGS84)


def read_features(path: Source) -> gpd.GeoDataFrame:
    """The features of all layers in WGS84, indexed by their layer's name. They may be invalid."""
    layers = [
        _in_degrees(path, layer).set_axis([name] * len(layer))
        for name, layer in read_layers(path)
        if len(layer)
    ]
    if not layers:
        raise UnreadableFileError(f"{path} holds no features.")
    return gpd.GeoDataFrame(pd.concat(layers))
