"""Run measures over photos, one record a photo."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from affine import Affine

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.geometry import outline
from geopipe.core.grid import Grid
from geopipe.core.records import Record
from geopipe.core.types import Array
from geopipe.core.units import describe_length
from geopipe.imagery.photo import Photo, as_pixels, decode, miniature
from geopipe.imagery.pixels import Pixels
from geopipe.imagery.quality import Verdict, judge_pixels, judge_tags
from geopipe.inference.blocks import Tiling
from geopipe.measures.choose import is_fine_enough
from geopipe.measures.findings import PhotoTally
from geopipe.measures.measure import Measure
from geopipe.observe.candidates import in_metres
from geopipe.observe.observer import Observer
from geopipe.observe.pictures import observe_picture
from geopipe.observe.store import Address, Packed, Store, observation_key, pack

MOST_PIXELS = 250_000_000
"""At a model's GSD."""

_LEAST_SIDE_PX = 16
_MASK_STEP_PX = 8
_THUMBNAIL_SIDE_PX = 144


def reader_of(photo: Photo, measure: Measure) -> Measure:
    """The form of the measure that reads this photo."""
    if photo.gsd_m is None or photo.size_m is None:
        return measure
    return measure.suited_to(photo.gsd_m, photo.size_m[0] * photo.size_m[1], is_photo=True)


def photo_size_px(photo: Photo, measure: Measure) -> tuple[int, int]:
    """The photo's width and height at the measure's GSD."""
    if measure.needs.pixel_m is None or photo.size_m is None:
        return photo.size_px
    pixel_m = reader_of(photo, measure).tiling(0, sampled=False).pixel_m
    return round(photo.size_m[0] / pixel_m), round(photo.size_m[1] / pixel_m)


def unfit_reason(photo: Photo, measure: Measure) -> str | None:
    """Why a measure cannot be made on a photo, going by its tags."""
    if not measure.needs.takes_photos:
        return f"{measure.name} needs an orthomosaic"
    if measure.needs.pixel_m is None:
        return None
    if photo.gsd_m is None or photo.size_m is None:
        return "scale unknown"
    if not is_fine_enough(measure.needs, photo.gsd_m):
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


def seen_part(pixels: Pixels) -> shapely.Geometry:
    """Of a photo, on its grid."""
    if pixels.valid.all():
        return pixels.grid.box
    coarse = pixels.valid[::_MASK_STEP_PX, ::_MASK_STEP_PX]
    return outline(coarse, pixels.grid.transform @ Affine.scale(_MASK_STEP_PX)) & pixels.grid.box


def tally_on(measure: Measure, grid: Grid, ground: shapely.Geometry, plants: Array) -> PhotoTally:
    """`plants` and `ground` are on a photo's grid, whose y runs up from its top edge."""
    size_m = (grid.columns * grid.pixel_m, grid.rows * grid.pixel_m)
    flipped = shapely.transform(ground, lambda points: points * (1, -1))
    return measure.tally_photo(plants * (1, -1, 1, 1), size_m, flipped)


def tally_marks(
    measure: Measure, photo: Photo, grid: Grid, ground: shapely.Geometry, plants: Array
) -> tuple[PhotoTally, dict[str, Array]]:
    """With the photo's `points`, as x and y in its own pixels and confidence, and their `labels`."""
    tally = tally_on(measure, grid, ground, plants)
    own_px = plants[:, :2] / grid.pixel_m * photo.size_px / (grid.columns, -grid.rows)
    return tally, {"points": np.column_stack([own_px, plants[:, 2]]), "labels": tally.labels}


class _Seen(Record):
    """Of one photo by one measure, beside its arrays."""

    verdicts: list[tuple[str, bool]]
    sums: dict[str, float] = {}
    status: str = ""


@dataclass(frozen=True)
class PhotoJob:
    measure: Measure
    frame_mask: Path | None

    def _reading(self, photo: Photo) -> tuple[Measure, Tiling, Mapping[str, float]]:
        reader = reader_of(photo, self.measure)
        tiling = reader.tiling(photo.gsd_m or 1.0, sampled=False)
        return reader, tiling, photo.readings if reader.needs.takes_layers else {}

    def address(self, photo: Photo) -> Address:
        reader, tiling, readings = self._reading(photo)
        particulars = (photo.pixel_m, readings, reader.tally_identity)
        key = observation_key(
            filter(None, [photo.path, self.frame_mask]), particulars, reader, tiling
        )
        return Address(f"{reader.name} {os.path.realpath(photo.path)}", key)

    def _look_at(self, photo: Photo, picture: Array) -> tuple[_Seen, dict[str, Array | None]]:
        reader, tiling, readings = self._reading(photo)
        keep = decode(self.frame_mask)[..., 1] if self.frame_mask else None
        size_px = photo_size_px(photo, self.measure)
        # Blur matters at the model's pixels, or the photo's own if they are coarser.
        finer = (reader.needs.pixel_m or tiling.pixel_m) / tiling.pixel_m
        judged_px = min(
            picture.shape[1::-1], (round(size_px[0] / finer), round(size_px[1] / finer))
        )
        pixels = as_pixels(picture, judged_px, tiling.pixel_m * size_px[0] / judged_px[0], keep)
        verdicts = judge_pixels(pixels, needs_detail=reader.needs.pixel_m is not None)
        seen = _Seen(verdicts=[(each.reason, each.is_usable) for each in verdicts])
        arrays: dict[str, Array | None] = {"thumbnail": _thumbnail(pixels.colour)}
        if not all(each.is_usable for each in verdicts):
            return seen, arrays
        if judged_px != size_px:
            pixels = as_pixels(picture, size_px, tiling.pixel_m, keep)
        reading = observe_picture(reader, tiling, pixels, readings)
        ground = seen_part(pixels)
        found = reader.plants_among(in_metres(reading.points, pixels.grid))
        tally, marks = tally_marks(reader, photo, pixels.grid, ground, found)
        sums = dict(zip(reader.sums, reading.means * np.prod(photo.size_m or 1.0), strict=True))
        return seen.but(sums={**sums, **tally.sums}, status=tally.status), arrays | marks | {
            "candidates": reading.points,
            "ground": np.frombuffer(ground.wkb, np.uint8),
            "classes": reading.classes,
            "look": reading.look,
        }

    def __call__(self, photo: Photo) -> Packed:
        try:
            picture = decode(photo.path, photo_size_px(photo, self.measure))
        except UnreadableFileError:
            return pack(
                {
                    "seen": np.array(
                        _Seen(verdicts=[("corrupt or cut short", False)]).model_dump_json().encode()
                    )
                }
            )
        seen, arrays = self._look_at(photo, picture)
        return pack(arrays | {"seen": np.array(seen.model_dump_json().encode())})


@dataclass(frozen=True)
class PhotoRecord:
    photo: Photo
    verdicts: list[Verdict]
    sums: dict[str, dict[str, float]]
    """By measure, like the next two. Empty for a photo that was left out."""
    statuses: dict[str, str]
    addresses: dict[str, Address]
    store: Store
    revised: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    """By measure, the arrays that a review has replaced."""

    def get(self, name: str, measure: str | None = None) -> Array | None:
        """One of its arrays, from that measure or else from the first that has it."""
        found = (
            self.revised[own][name]
            if name in self.revised.get(own, ())
            else self.store.get(address, name)
            for own, address in self.addresses.items()
            if measure in (None, own)
        )
        return next((values for values in found if values is not None), None)


def _by_tags(photo: Photo, measures: Sequence[Measure], store: Store) -> PhotoRecord:
    reasons = [unfit_reason(photo, measure) for measure in measures]
    unfit = [Verdict(reason, None in reasons) for reason in dict.fromkeys(reasons) if reason]
    return PhotoRecord(photo, judge_tags(photo) + unfit, {}, {}, {}, store)


def _is_usable(record: PhotoRecord) -> bool:
    return all(verdict.is_usable for verdict in record.verdicts)


def observe_photos(
    measures: Sequence[Measure],
    photos: Sequence[Photo],
    frame_mask: Path | None,
    observer: Observer,
) -> list[PhotoRecord]:
    """A photo that one measure finds unusable is left out of all."""
    records = [_by_tags(photo, measures, observer.store) for photo in photos]
    for measure in measures:
        job = PhotoJob(measure, frame_mask)
        fit = [
            each for each in filter(_is_usable, records) if not unfit_reason(each.photo, measure)
        ]
        observer.observe(job, [record.photo for record in fit])
        for record in fit:
            record.addresses[measure.name] = job.address(record.photo)
            if (text := record.get("seen", measure.name)) is None:
                raise GeopipeError(
                    f"{record.photo.path} has changed since it was read. Run `geopipe map` again once it is in place."
                )
            seen = _Seen.model_validate_json(text.item())
            verdicts = (Verdict(*each) for each in seen.verdicts)
            record.verdicts.extend(each for each in verdicts if each not in record.verdicts)
            record.sums[measure.name], record.statuses[measure.name] = seen.sums, seen.status
    return [
        record if _is_usable(record) else replace(record, sums={}, statuses={})
        for record in records
    ]
