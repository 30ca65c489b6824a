"""Photo positions from a GPS track, matched by time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from defusedxml import ElementTree
from pyproj import Geod

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.geodesy import displace
from geopipe.core.notes import note
from geopipe.core.places import read_places
from geopipe.core.sources import Source
from geopipe.core.tables import Table
from geopipe.core.types import Array
from geopipe.imagery.photo import Photo

TIME_NAMES = {"utc": True, "local_time": False, "time": None}
"""A track's columns of times, and whether each is in UTC."""

_MAX_GAP_S = 120.0
_MAX_GAP_M = 25.0
_HEADING_BASE_M = 1.0


@dataclass(frozen=True)
class Track:
    seconds: Array
    longitude: Array
    latitude: Array
    is_utc: bool | None
    """False when the times are on the camera's clock, and None when the file does not say."""


@dataclass(frozen=True)
class Mounting:
    time_zone: str | None = None
    clock_offset_s: float = 0.0
    """Added to the camera's time."""
    antenna_offset_m: tuple[float, float] = (0.0, 0.0)
    """How far the camera is ahead of the antenna, and to its right."""


def _track(path: Source, fixes: pd.DataFrame, is_utc: bool | None) -> Track:
    fixes = fixes.dropna().drop_duplicates("time").sort_values("time")
    if len(fixes) < 2:
        raise GeopipeError(
            f"{path} has fewer than two fixes with a time and a position, so it is not a track."
        )
    seconds = (fixes["time"] - pd.Timestamp(0)).dt.total_seconds()
    return Track(
        seconds.to_numpy(), fixes["longitude"].to_numpy(), fixes["latitude"].to_numpy(), is_utc
    )


def track_from_gpx(path: Path) -> Track:
    """Read here, since GDAL drops a time that is padded with the white space that GPX allows."""
    try:
        points = ElementTree.fromstring(path.read_bytes()).iterfind(".//{*}trkpt")
        rows = [
            (
                point.findtext("{*}time", "").strip(),
                float(point.attrib["lon"]),
                float(point.attrib["lat"]),
            )
            for point in points
        ]
        fixes = pd.DataFrame(rows, columns=["time", "longitude", "latitude"])
        fixes["time"] = pd.to_datetime(fixes["time"], format="ISO8601", utc=True).dt.tz_localize(
            None
        )
    except (OSError, SyntaxError, KeyError, ValueError) as error:
        raise UnreadableFileError(
            f"{path} is missing, or is not a whole GPX file. Export it again."
        ) from error
    if fixes.empty:
        raise GeopipeError(
            f"{path} holds no track. Export the logged track, not waypoints or a route."
        )
    return _track(path, fixes, is_utc=True)


def track_from_table(table: Table, crs: str | None) -> Track:
    column = next(name for name in TIME_NAMES if name in table)
    if "date" in table:
        table = replace(
            table,
            cells=table.cells.assign(
                **{column: table.cells["date"].str.split().str[0] + " " + table.cells[column]}
            ),
        )
    text = table.cells[column]
    table.refuse(
        text.str.fullmatch(r"\d{1,2}:[\d:.,]+( ?[AP]M)?"),
        column,
        "which has no date; add a date column",
    )
    names_zone = text.str.contains(r":\d\d(?:[.,]\d+)?\s*(?:Z|UTC|GMT|[+-]\d\d:?\d*)$").any()
    fixes = read_places(table, crs).assign(time=table.times(column))
    return _track(table.path, fixes, True if names_zone else TIME_NAMES[column])


def _zone(name: str) -> tzinfo:
    if match := re.fullmatch(
        r"(?:UTC|GMT)?([+-]?)(1[0-4]|0?\d)(?::?([0-5]\d))?", name.strip().upper()
    ):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name.strip())
    except (ZoneInfoNotFoundError, ValueError) as error:
        raise GeopipeError(
            f"'{name}' is not a time zone. Give one such as Europe/Dublin or +01:00."
        ) from error


def _best_fitting(hours: Array, clocks: Sequence[datetime], track: Track, offset_s: float) -> Array:
    """Those of `hours` which, taken off the clocks, put the most photos within the track."""
    seconds = np.array([clock.replace(tzinfo=UTC).timestamp() + offset_s for clock in clocks])
    shifted = seconds - 3600 * hours[:, None]
    inside = ((shifted >= track.seconds[0]) & (shifted <= track.seconds[-1])).sum(axis=1)
    return np.asarray(hours[inside == inside.max()] if inside.any() else hours[:1])


def _only_fitting_zone(clocks: Sequence[datetime], track: Track, offset_s: float) -> tzinfo:
    hours = _best_fitting(np.arange(-12, 14.5, 0.5), clocks, track, offset_s)
    if len(hours) > 1:
        raise GeopipeError(
            "The track is in UTC and the photos name no time zone. Give the camera clock's with `time_zone`."
        )
    return timezone(timedelta(hours=float(hours[0])))


def _is_in_utc(
    clocks: Sequence[datetime], track: Track, zone: tzinfo | None, offset_s: float
) -> bool:
    """For a track that does not say. Phone loggers write UTC and local time under the same headings."""
    ahead = clocks[0].replace(tzinfo=zone or clocks[0].tzinfo).utcoffset()
    # Civil time, summer time included, is within this of the sun's.
    likely = (
        round(track.longitude[0] / 15) + np.arange(-1, 3)
        if ahead is None
        else [ahead / timedelta(hours=1)]
    )
    hours = _best_fitting(pd.unique(np.array([0, *likely], float)), clocks, track, offset_s)
    if len(hours) > 1 and 0 in hours:
        raise GeopipeError(
            "The track's clock is ambiguous: its times fit the photos both as UTC and as local time. Rename its time column to utc or local_time."
        )
    if hours[0]:
        note(
            "The track's times name no zone. They were taken as UTC, since only that fits the photos."
        )
    return bool(hours[0])


def _heading_deg(track: Track, after: int) -> float | None:
    """Direction of travel, over enough ground that GPS jitter at a stop does not set it."""
    for reach in (2**power - 1 for power in range(10)):
        first, last = max(after - 1 - reach, 0), min(after + reach, len(track.seconds) - 1)
        bearing, _, distance_m = Geod(ellps="WGS84").inv(
            track.longitude[first],
            track.latitude[first],
            track.longitude[last],
            track.latitude[last],
        )
        if distance_m >= _HEADING_BASE_M:
            return float(bearing % 360)
    return None


def _place(
    photo: Photo, track: Track, second: float, antenna_offset_m: tuple[float, float]
) -> Photo:
    after = int(np.clip(np.searchsorted(track.seconds, second), 1, len(track.seconds) - 1))
    pair = slice(after - 1, after + 1)
    start, end = track.seconds[pair]
    moved_m = Geod(ellps="WGS84").line_length(track.longitude[pair], track.latitude[pair])
    if not start <= second <= end or (
        end - start > _MAX_GAP_S and moved_m > _MAX_GAP_M and start < second < end
    ):
        return replace(photo, position=None)
    longitude, latitude = (
        float(np.interp(second, (start, end), axis[pair]))
        for axis in (track.longitude, track.latitude)
    )
    heading_deg = _heading_deg(track, after)
    if heading_deg is not None:
        ahead_m, right_m = antenna_offset_m
        bearing_deg = heading_deg + float(np.degrees(np.arctan2(right_m, ahead_m)))
        longitude, latitude = displace(
            longitude, latitude, bearing_deg, float(np.hypot(ahead_m, right_m))
        )
    return replace(photo, position=(longitude, latitude), heading_deg=heading_deg)


def place_on_track(photos: Sequence[Photo], track: Track, mounting: Mounting) -> list[Photo]:
    """A photo taken outside the track's time, or in a long gap of it, gets no position."""
    zone = _zone(mounting.time_zone) if mounting.time_zone else None
    clocks = [photo.taken for photo in photos if photo.taken]
    if track.is_utc is None and clocks:
        track = replace(track, is_utc=_is_in_utc(clocks, track, zone, mounting.clock_offset_s))
    zoneless = [clock for clock in clocks if clock.tzinfo is None]
    fallback = (
        _only_fitting_zone(zoneless, track, mounting.clock_offset_s)
        if track.is_utc and zoneless and not zone
        else UTC
    )
    placed = []
    for photo in photos:
        if photo.taken is None:
            placed.append(replace(photo, position=None))
            continue
        clock_zone = (zone or photo.taken.tzinfo or fallback) if track.is_utc else UTC
        second = photo.taken.replace(tzinfo=clock_zone).timestamp() + mounting.clock_offset_s
        placed.append(_place(photo, track, second, mounting.antenna_offset_m))
    if not any(photo.position for photo in placed):
        raise GeopipeError(
            "No photo was taken during the track. Check `time_zone` and `clock_offset`, and that the photos have a time."
        )
    return placed
