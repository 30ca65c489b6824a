"""One row a photo: its footprint, its estimates, and why it was flagged or left out."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from geopipe.core.geodesy import WGS84, displace, transformer
from geopipe.imagery.photo import Photo
from geopipe.measures.findings import Rescaling
from geopipe.measures.measure import Measure
from geopipe.measures.withholding import COLUMN as WITHHELD
from geopipe.observe.photos import PhotoRecord, reader_of
from geopipe.survey.estimates.uncertainty import with_errors

OK, FLAGGED, LEFT_OUT = "ok", "flagged", "left out"

_UNKNOWN_SIZE_M = (0.1, 0.1)


def _footprint(photo: Photo, scale: float, crs: CRS) -> shapely.Polygon | None:
    """North-up where the heading is unknown."""
    if photo.position is None:
        return None
    ahead = displace(*photo.position, photo.heading_deg or 0, 1)
    centre, tip = (
        np.array(transformer(WGS84, crs).transform(*place)) for place in (photo.position, ahead)
    )
    up = (tip - centre) / math.dist(tip, centre)
    half_m = np.array(photo.size_m or _UNKNOWN_SIZE_M) * scale / 2
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * half_m
    return shapely.Polygon(centre + corners @ np.array([(up[1], -up[0]), up]))


def _rescaling(record: PhotoRecord, measures: Sequence[Measure]) -> Rescaling:
    """From the first measure that has anything to say."""
    found = (
        each.rescaling(record.sums[each.name]) for each in measures if each.name in record.sums
    )
    return next((each for each in found if each != Rescaling()), Rescaling())


def _rescaled(measure: Measure, sums: pd.DataFrame, scale: pd.Series[float]) -> pd.DataFrame:
    powers = dict.fromkeys(measure.sums, 2) | dict(measure.points.sums if measure.points else {})
    return sums.assign(**{name: sums[name] * scale**power for name, power in powers.items()})


def readers(records: Sequence[PhotoRecord], measure: Measure) -> list[tuple[Measure, list[int]]]:
    """Each form of the measure that ran, with its records by position. The busiest comes first."""
    found: dict[object, tuple[Measure, list[int]]] = {}
    for index, record in enumerate(records):
        if measure.name in record.sums:
            reader = reader_of(record.photo, measure)
            found.setdefault(reader.identity, (reader, []))[1].append(index)
    return sorted(found.values(), key=lambda pair: -len(pair[1]))


def photo_estimates(
    records: Sequence[PhotoRecord],
    measures: Sequence[Measure],
    crs: CRS | None,
) -> tuple[gpd.GeoDataFrame, dict[str, pd.DataFrame]]:
    """What is known of each photo, and each measure's estimates on the same index."""
    scales = [_rescaling(record, measures) for record in records]
    status_columns = {
        each.name: each.points.status_column
        for each in measures
        if each.points and each.points.status_column
    }
    rows = []
    for record, scale in zip(records, scales, strict=True):
        photo = record.photo
        notes = [verdict.reason for verdict in record.verdicts]
        notes += filter(None, [scale.note])
        longitude, latitude = photo.position or (np.nan, np.nan)
        rows.append(
            {
                "image": photo.name,
                "status": LEFT_OUT if not record.sums else FLAGGED if notes else OK,
                "note": "; ".join(notes) or None,
                "latitude": latitude,
                "longitude": longitude,
                "gsd_m": (photo.gsd_m or np.nan) * scale.factor,
                "scale_sd": photo.scale_sd if scale.sd is None else scale.sd,
                "taken": photo.taken.isoformat() if photo.taken else None,
                "plot": photo.plot,
                **{column: record.statuses.get(name) for name, column in status_columns.items()},
            }
        )
    footprints = [
        _footprint(record.photo, scale.factor, crs) if crs else None
        for record, scale in zip(records, scales, strict=True)
    ]
    photos = gpd.GeoDataFrame(rows, geometry=footprints, crs=crs or WGS84)
    estimates = {}
    for measure in measures:
        parts = []
        for reader, indices in readers(records, measure):
            found = {index: records[index].sums[measure.name] for index in indices}
            sums = pd.DataFrame.from_dict(found, orient="index")
            sums = _rescaled(
                reader, sums, pd.Series([scale.factor for scale in scales])[sums.index]
            )
            known = photos.loc[sums.index]
            frame = with_errors(
                reader, sums, known["gsd_m"].fillna(0).to_numpy(), known["scale_sd"].to_numpy()
            )
            parts.append(
                frame.assign(observed_m2=frame["observed_m2"].where(known["gsd_m"].notna()))
            )
        if parts:
            frame = estimates[measure.name] = pd.concat(parts).reindex(photos.index)
            is_blank = frame[WITHHELD].notna()
            photos.loc[is_blank, "status"] = FLAGGED
            reasons = f"no {measure.name} estimate: " + frame[WITHHELD].astype("string")
            photos["note"] = photos["note"].mask(
                is_blank, (photos["note"].astype("string") + "; ").fillna("") + reasons
            )
    return photos.drop(
        columns=[name for name in ("plot", *status_columns.values()) if photos[name].isna().all()]
    ), estimates


def with_unreadable(photos: gpd.GeoDataFrame, unreadable: Mapping[str, str]) -> gpd.GeoDataFrame:
    names = [Path(path).name for path in unreadable]
    extra = pd.DataFrame({"image": names, "status": LEFT_OUT, "note": "corrupt or not an image"})
    return pd.concat([photos, extra], ignore_index=True) if names else photos
