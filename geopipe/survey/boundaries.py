"""Fields and trial plots from users' files, whatever else their software has put in them."""

import re
from collections import Counter
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from geopipe.core.errors import GeopipeError
from geopipe.core.geodesy import WGS84, unwrapped
from geopipe.core.geometry import mended, only_polygons
from geopipe.core.manifest import file_sha256
from geopipe.core.notes import collecting, note
from geopipe.core.sources import Source
from geopipe.core.tables import plain_name
from geopipe.core.vectors import read_features
from geopipe.survey.summary import BoundaryStamp

_NAME_COLUMNS = ("name", "id", "marknr", "localid", "label", "number", "no")
_OWN_LAYERS = {"field": ("fields", "boundaries", "boundary", "paddocks"), "plot": ("plots",)}
_GUIDANCE = re.compile(
    r"headlands?|sections?|coverage|(ab|curve|guidance|contour)(line|curve)s?|recordedpaths?|tramlines?|trams?|swaths?|applied|asapplied|flags"
)
_NEVER_A_FIELD = re.compile(r"(obstacle|exclusion|excluded|innerboundar(y|ie)|nospread|nospray)s?")
# Paddocks have these names too.
_OBSTACLE = re.compile(rf"{_NEVER_A_FIELD.pattern}|(hole|island|pond)s?")
_LARGEST_GAP_SHARE = 0.1  # of a walked line's length
_INSIDE_SHARE = 0.9
_LARGEST_HOLE_SHARE = 0.25
_STRADDLING_SHARE = 0.1


def _given_names(frame: gpd.GeoDataFrame, kind: str) -> pd.Series[str]:
    """From the column that looks most like a name; empty where there is none."""
    columns = {plain_name(column): column for column in frame.columns}
    kinds = (kind, "paddock") if kind == "field" else (kind,)
    wanted = [stem + ending for stem in kinds for ending in ("", "name", "id", "no", "nr")]
    texts = (
        frame[columns[name]].convert_dtypes().astype("string").str.strip().fillna("")
        for name in (*wanted, *_NAME_COLUMNS)
        if name in columns
    )
    return next((text for text in texts if (text != "").any()), pd.Series("", frame.index))


def _plot_names(path: Source, frame: gpd.GeoDataFrame) -> pd.Series[str]:
    """Treatments are joined by these, so the file's own order is the last resort."""
    if ((names := _given_names(frame, "plot")) != "").any():
        return names
    for column, values in frame.drop(columns="geometry").convert_dtypes().items():
        if values.nunique() == len(frame) > 1 and values.dtype.kind != "f":
            note(
                f"The plots of {path.name} are named by its column {column}. To use another, call that one plot."
            )
            return values.astype("string").str.strip()
    if len(frame) > 1:
        note(f"{path.name} has no column of names, so its plots are numbered in the file's order.")
    return names


def _unique(given: pd.Series[str], kind: str) -> list[str]:
    names = [text or f"{kind.capitalize()} {number}" for number, text in enumerate(given, start=1)]
    while max((counts := Counter(names)).values()) > 1:
        names = [
            f"{name} ({number})" if counts[name] > 1 else name
            for number, name in enumerate(names, start=1)
        ]
    return names


def enclosed(geometry: shapely.Geometry) -> shapely.Geometry:
    """Its area. A line that was walked round, ending near its start, has one too."""
    if geometry.geom_type not in ("LineString", "MultiLineString", "LinearRing"):
        return only_polygons(mended(geometry))
    lines = shapely.get_parts(shapely.line_merge(geometry))
    if len(lines) > 1 and shapely.is_closed(lines).all():
        return only_polygons(shapely.build_area(shapely.node(geometry)))
    points = shapely.get_coordinates(lines[0] if len(lines) == 1 else geometry)
    if len(points) < 4:
        return shapely.MultiPolygon()
    ring = shapely.Polygon(points)
    gap = np.linalg.norm(points[0] - points[-1])
    is_round = gap < _LARGEST_GAP_SHARE * geometry.length
    # A walk that runs on past its start crosses itself instead.
    area = (
        mended(ring) if is_round else shapely.polygonize(shapely.get_parts(shapely.node(geometry)))
    )
    is_field = is_round or area.length > geometry.length / 2
    return only_polygons(
        shapely.union_all(shapely.get_parts(area)) if is_field else shapely.MultiPolygon()
    )


def _tell(path: Source, labels: pd.Series[str], what: str) -> None:
    if len(labels):
        named = labels[labels != ""].unique()[:3]
        such = f" (such as {', '.join(named)})" if len(named) else ""
        count = "1 shape" if len(labels) == 1 else f"{len(labels)} shapes"
        note(f"{path.name}, {what}: {count}{such}.")


def _is_like(pattern: re.Pattern[str], *names: pd.Series[str]) -> pd.Series[bool]:
    rows = zip(*names, strict=True)
    found = [
        any(pattern.fullmatch(plain_name(name).rstrip("0123456789")) for name in row)
        for row in rows
    ]
    return pd.Series(found, names[0].index, bool)


def _hosts(areas: gpd.GeoSeries) -> pd.Series[int]:
    """For each area that lies within a larger one, the smallest such."""
    inner, outer = areas.sindex.query(areas, predicate="intersects")
    shapes, sizes = areas.to_numpy(), areas.area.to_numpy()
    pairs = pd.DataFrame({"inner": inner, "outer": outer, "size": sizes[outer]})[
        sizes[inner] < sizes[outer]
    ]
    shared = shapely.area(shapely.intersection(shapes[pairs["inner"]], shapes[pairs["outer"]]))
    pairs = (
        pairs[shared > _INSIDE_SHARE * sizes[pairs["inner"]]]
        .sort_values("size")
        .drop_duplicates("inner")
    )
    return pd.Series(areas.index[pairs["outer"]], areas.index[pairs["inner"]])


def _is_named_obstacle(shapes: gpd.GeoDataFrame) -> pd.Series[bool]:
    """A shape called Pond is a paddock, unless it lies at least partly in another."""
    is_alike = _is_like(_OBSTACLE, shapes["name"], shapes["layer"])
    alike = shapes.geometry[is_alike]
    shared = alike.intersection(shapes.geometry[~is_alike].union_all()) if len(alike) else alike
    straddles = (shared.area > _STRADDLING_SHARE * alike.area).reindex(
        shapes.index, fill_value=False
    )
    is_plain = _is_like(_NEVER_A_FIELD, shapes["name"]) | _is_like(_OBSTACLE, shapes["layer"])
    return straddles | (is_plain & ~is_alike.all())


def _without_obstacles(path: Source, shapes: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Guidance software writes obstacles, headlands and paths as shapes of their own inside the field."""
    hosts = _hosts(shapes.geometry)
    inner = shapes.loc[hosts.index]
    is_host_named = shapes["name"][hosts].to_numpy() != ""
    filled = inner.area.groupby(hosts).transform("sum") / shapes.area[hosts].to_numpy()
    is_hole = _is_like(_OBSTACLE, inner["name"], inner["layer"]) | (
        (inner["name"] == "")
        & ~inner["is_line"]
        & ((is_host_named & (filled < 0.5)) | (filled < _LARGEST_HOLE_SHARE))
    )
    is_guide = ~is_hole & (
        _is_like(_GUIDANCE, inner["name"], inner["layer"])
        | (inner["is_line"] & ~shapes["is_line"][hosts].to_numpy())
    )
    holes = shapes[_is_named_obstacle(shapes) | shapes.index.isin(inner.index[is_hole])]
    _tell(path, holes["name"], "taken as obstacles, and cut out of any field")
    _tell(path, inner["name"][is_guide], "left out as headlands or paths")
    fields = shapes.drop(holes.index.union(inner.index[is_guide]))
    if holes.empty:
        return fields
    return fields.set_geometry(fields.difference(holes.union_all()).map(only_polygons))


def read_areas(path: Source, crs: CRS, kind: str) -> gpd.GeoDataFrame:
    """Polygons with their attributes, and a unique name in a first column called `kind`."""
    frame = read_features(path)
    layers = frame.index.to_series(range(len(frame))).astype(str)
    frame = frame.reset_index(drop=True)
    shapes = gpd.GeoDataFrame(
        {
            "name": _plot_names(path, frame) if kind == "plot" else _given_names(frame, kind),
            "layer": layers,
            "is_line": frame.geom_type.str.contains("Line"),
        },
        geometry=frame.geometry.map(unwrapped).map(enclosed).to_numpy(),
    )
    has_area = ~shapes.is_empty
    is_own = layers.map(plain_name).isin(_OWN_LAYERS[kind]) & has_area
    is_other = (
        ~is_own & ~_is_like(_OBSTACLE, shapes["name"], layers)
        if is_own.any()
        else _is_like(_GUIDANCE, layers) & (layers != layers[has_area.idxmax()])
    )
    shapes = shapes[has_area & ~is_other]
    if shapes.empty:
        raise GeopipeError(
            f"{path} holds no polygons. Draw each {kind} as a polygon, or walk all the way round it."
        )
    _tell(path, layers[is_other], f"left out as being in other layers than the {kind}s")
    is_fix = layers.isin(["track_points", "route_points"])
    _tell(
        path,
        _given_names(frame, kind)[~has_area & ~is_other & ~is_fix],
        "left out as points or open lines",
    )
    if kind == "field":
        shapes = _without_obstacles(path, shapes)
    frame = frame.loc[shapes.index].drop(
        columns=[column for column in frame if column.lower() == kind]
    )
    frame = frame.set_geometry(shapes.geometry.set_crs(WGS84)).reset_index(drop=True)
    frame.insert(0, kind, _unique(shapes["name"], kind))
    return frame.to_crs(crs)


def boundary_stamp(path: Path) -> BoundaryStamp:
    files = filter(Path.exists, [path, path.with_suffix(".dbf"), path.with_suffix(".DBF")])
    return BoundaryStamp(
        path=str(path.absolute()), sha256=" ".join(dict.fromkeys(map(file_sha256, files)))
    )


def with_current_attributes(
    fields: gpd.GeoDataFrame, stamp: BoundaryStamp | None
) -> gpd.GeoDataFrame:
    """A limit or a skip that was typed into the boundary after mapping must count."""
    if not stamp or not (path := Path(stamp.path)).is_file() or boundary_stamp(path) == stamp:
        return fields
    with collecting():
        current = read_areas(path, fields.crs, "field").set_index("field").reindex(fields["field"])
    grounds = fields.geometry.to_numpy()
    lost_m2 = shapely.area(shapely.difference(grounds, current.geometry.to_numpy()))
    if (is_changed := ~(lost_m2 < 1)).any():
        raise GeopipeError(
            f"Field {fields['field'].iloc[is_changed.argmax()]} has been renamed or made smaller in {path}. Run `geopipe map` again; that needs no new inference."
        )
    note(f"{path.name} has changed since it was mapped, so its attributes were read again.")
    return current.reset_index().set_geometry(grounds, crs=fields.crs)
