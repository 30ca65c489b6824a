"""Run measures over photos, one record a photo."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from geopipe.core.errors import UnreadableFileError
from geopipe.core.types import Array, Progress
from geopipe.core.units import describe_length
from geopipe.imagery.photo import Photo, as_pixels, decode, miniature
from geopipe.imagery.pixels import Pixels
from geopipe.imagery.quality import Verdict, judge_pixels, judge_tags
from geopipe.inference.store import Store, file_stamps, fingerprint, pack
from geopipe.inference.workers import Workers
from geopipe.measures.choose import is_fine_enough
from geopipe.measures.docks import Docks
from geopipe.measures.measure import Measure, ModelMeasure
from geopipe.measures.pictures import observe_picture
from geopipe.measures.stand import Stand
from geopipe.survey.photo_plants import count_photo

MOST_PIXELS = 250_000_000
"""At a model's GSD."""

_LEAST_SIDE_PX = 16
_THUMBNAIL_SIDE_PX = 144


def reader_of(photo: Photo, measure: Measure) -> Measure:
    """The form of the measure that reads this photo."""
    if photo.gsd_m is None or photo.size_m is None:
        return measure
    return measure.suited_to(photo.gsd_m, photo.size_m[0] * photo.size_m[1], is_photo=True)


def photo_size_px(photo: Photo, measure: Measure) -> tuple[int, int]:
    """The photo's width and height at the measure's GSD."""
    if not isinstance(measure, ModelMeasure) or photo.size_m is None:
        return photo.size_px
    pixel_m = reader_of(photo, measure).tiling(0, sampled=False).pixel_m
    return round(photo.size_m[0] / pixel_m), round(photo.size_m[1] / pixel_m)


def unfit_reason(photo: Photo, measure: Measure) -> str | None:
    """Why a measure cannot be made on a photo, going by its tags."""
    if not isinstance(measure, ModelMeasure):
        return None
    if photo.gsd_m is None or photo.size_m is None:
        return "scale unknown"
    if not is_fine_enough(measure, photo.gsd_m):
        return f"{describe_length(photo.gsd_m)} pixels are too coarse for {measure.name}"
    width_px, height_px = photo_size_px(photo, measure)
    if min(width_px, height_px) < _LEAST_SIDE_PX or width_px * height_px > MOST_PIXELS:
        return f"a frame {describe_length(photo.size_m[0])} wide is outside the sizes that {measure.name} takes"
    return None


def _thumbnail(picture: Array) -> Array:
    shrink = _THUMBNAIL_SIDE_PX / max(picture.shape)
    small = miniature(
        picture,
        (max(round(picture.shape[1] * shrink), 1), max(round(picture.shape[0] * shrink), 1)),
    )
    return np.asarray(cv2.imencode(".jpg", small[..., 2::-1], [cv2.IMWRITE_JPEG_QUALITY, 55])[1])


@dataclass(frozen=True)
class PhotoJob:
    measures: tuple[Measure, ...]
    frame_mask: Path | None = None
    with_classes: bool = False

    def key(self, photo: Photo) -> str:
        stamps = file_stamps(filter(None, [photo.path, self.frame_mask]))
        measures = [(measure.identity, getattr(measure, "crop", None)) for measure in self.measures]
        return fingerprint(
            stamps, photo.pixel_m, photo.tilt_deg, photo.readings, measures, self.with_classes
        )

    def _observe(
        self, photo: Photo, measure: Measure, pixels: Pixels, arrays: dict[str, Array]
    ) -> dict[str, Any]:
        tiling = measure.tiling(photo.gsd_m or 1.0, sampled=False)
        reading = observe_picture(
            measure, tiling, pixels, photo.readings if tiling.is_quadrat else {}, self.with_classes
        )
        area_m2 = float(np.prod(photo.size_m or 1.0))
        found: dict[str, Any] = dict(zip(measure.sums, reading.means * area_m2, strict=True))
        if reading.classes is not None:
            arrays["classes"] = reading.classes
        if reading.look is not None:
            arrays["look"] = reading.look.astype(np.float32)
        points = reading.points
        own_px = points[:, :2] * photo.size_px / pixels.valid.shape[::-1]
        if isinstance(measure, Docks):
            arrays["docks"] = np.column_stack([own_px, points[:, 2:]])
            found["docks"] = len(points)
        if isinstance(measure, Stand):
            plants = count_photo(
                points[:, :2] * tiling.pixel_m,
                points[:, 3],
                pixels.valid,
                tiling.pixel_m,
                measure.crop,
            )
            arrays["plants"] = np.column_stack([own_px, points[:, 2], plants.is_crop])
            found |= {name: float(value) for name, value in plants.sums.items()} | {
                "rows": plants.rows
            }
        return found

    def __call__(self, photo: Photo) -> dict[str, bytes]:
        verdicts = judge_tags(photo)
        reasons = {measure.name: unfit_reason(photo, measure) for measure in self.measures}
        sizes = [
            (reader_of(photo, measure), photo_size_px(photo, measure))
            for measure in self.measures
            if not reasons[measure.name]
        ]
        verdicts += [
            Verdict(reason, bool(sizes)) for reason in dict.fromkeys(reasons.values()) if reason
        ]
        arrays: dict[str, Array] = {}
        sums = {}
        if all(verdict.is_usable for verdict in verdicts):
            try:
                picture = decode(photo.path, max(size for _, size in sizes))
            except UnreadableFileError:
                verdicts.append(Verdict("corrupt or cut short", False))
            else:
                keep = decode(self.frame_mask)[..., 1] if self.frame_mask else None
                # Blur matters at the finest model's pixels, or the photo's own if they are coarser.
                detailed = [
                    _judged_size(measure, size)
                    for measure, size in sizes
                    if isinstance(measure, ModelMeasure)
                ]
                whole = picture.shape[1::-1]
                judged = as_pixels(picture, min(whole, max(detailed, default=whole)), keep)
                verdicts += judge_pixels(judged, bool(detailed))
                arrays["thumbnail"] = _thumbnail(judged.colour)
                for measure, size in (
                    sizes if all(verdict.is_usable for verdict in verdicts) else ()
                ):
                    pixels = (
                        judged
                        if size == judged.valid.shape[::-1]
                        else as_pixels(picture, size, keep)
                    )
                    sums[measure.name] = self._observe(photo, measure, pixels, arrays)
        record = {
            "sums": sums,
            "verdicts": [(verdict.reason, verdict.is_usable) for verdict in verdicts],
        }
        return pack(arrays | {"record": np.frombuffer(json.dumps(record).encode(), np.uint8)})


def _judged_size(measure: ModelMeasure, size_px: tuple[int, int]) -> tuple[int, int]:
    finer = measure.model.card.gsd_m / measure.tiling(0, sampled=False).pixel_m
    return round(size_px[0] / finer), round(size_px[1] / finer)


@dataclass(frozen=True)
class PhotoRecord:
    photo: Photo
    key: str
    sums: dict[str, dict[str, Any]]
    """By measure. Empty for a photo that was left out."""
    verdicts: list[Verdict]


def observe_photos(
    job: PhotoJob, photos: Sequence[Photo], store: Store, workers: Workers, progress: Progress
) -> list[PhotoRecord]:
    """Photos that the store already has are skipped."""
    keys = {photo.path: job.key(photo) for photo in photos}
    missing = [photo for photo in photos if not store.has(keys[photo.path], "record")]
    for done, (photo, packed) in enumerate(
        workers.map(job, missing), start=len(photos) - len(missing) + 1
    ):
        store.put(keys[photo.path], packed)
        progress("Reading photos", done, len(photos))
    store.commit()
    records = []
    for photo in photos:
        record = json.loads(np.asarray(store.get(keys[photo.path], "record")).tobytes())
        records.append(
            PhotoRecord(
                photo,
                keys[photo.path],
                record["sums"],
                [Verdict(*item) for item in record["verdicts"]],
            )
        )
    return records
