"""What an orthomosaic is: where it lies, how fine it is and what its bands hold."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from pyproj import CRS
from pyproj.exceptions import CRSError, ProjError
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.files import read_text
from geopipe.core.geodesy import WGS84, pixel_size_m, transformer
from geopipe.core.geometry import outline
from geopipe.core.types import Array
from geopipe.imagery.bands import (
    COLOURS,
    ELEVATIONS,
    Exposure,
    band_roles,
    described_role,
    index_in_name,
)
from geopipe.imagery.validity import collar, has_data

# Formats that hold their own pixels. Others, such as VRT, can point at other machines.
_DRIVERS = ["GTiff", "JPEG", "PNG", "JP2OpenJPEG"]
RETRYING = {"GDAL_HTTP_MAX_RETRY": 4, "GDAL_HTTP_RETRY_DELAY": 0.5}
"""For a server that is busy for a moment."""

_PLACEHOLDER_REACH = {False: 20_000.0, True: 0.2}  # in metres, or in degrees
MOST_ELEVATION = 9999  # which is itself a usual nodata
_SAMPLE_SIDE_PX = 96
_SAMPLES_ACROSS = 5


def is_url(path: str) -> bool:
    return "://" in path


def without_secrets(path: str) -> str:
    """A URL's query and password grant access, so they stay out of what users pass on."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", path) if is_url(path) else path


@dataclass(frozen=True)
class Ortho:
    paths: tuple[str, ...]
    """One file, or one for each band."""
    crs: CRS
    transform: Affine
    shape: tuple[int, int]
    pixel_m: tuple[float, float]
    longitude: float
    latitude: float
    bands: tuple[str, ...]
    """Each band's role: `unknown` where the file does not say."""
    exposure: Exposure
    has_mask: bool
    nodata: tuple[float | None, ...]
    scaling: tuple[tuple[float, float], ...]
    """Each band's scale and offset, from stored values to true ones."""
    lossy: bool
    stripe_bytes_per_row: int
    """Zero for a tiled file."""
    stored: shapely.Geometry
    """The part, in the file's CRS, that has pixels on disk."""
    taken: date | None

    @property
    def name(self) -> str:
        return without_secrets(self.paths[0])

    @property
    def gsd_m(self) -> float:
        return sum(self.pixel_m) / 2

    def has(self, *bands: str) -> bool:
        return set(bands) <= set(self.bands)

    @property
    def shown_bands(self) -> list[int]:
        """The places of the colour bands, or without those of all that show the ground."""
        if self.has(*COLOURS):
            return [self.bands.index(role) for role in COLOURS]
        return [place for place, role in enumerate(self.bands) if role not in ("alpha", "other")]

    def true_values(self, place: int, stored: Array) -> Array:
        scale, offset = self.scaling[place]
        return (
            stored if (scale, offset) == (1, 0) else stored * np.float32(scale) + np.float32(offset)
        )

    def has_data(self, stored: Array, places: Sequence[int]) -> Array:
        """For (row, column, band) of the bands at `places`. Spectral bands end at different edges."""
        if self.bands[0] in (*ELEVATIONS, "index"):  # these may well be below zero
            return np.asarray(
                (np.abs(stored[..., 0]) < MOST_ELEVATION) & (stored[..., 0] != self.nodata[0])
            )
        is_spectral = self.has("nir") and stored.dtype != np.uint8
        return has_data(stored, [self.nodata[place] for place in places], is_spectral)


def open_raster(path: str) -> DatasetReader:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with rasterio.Env(**RETRYING):
                return DatasetReader(path, driver=_DRIVERS)
    except RasterioError as error:
        raise UnreadableFileError(
            f"{without_secrets(path)} is not a readable image. Check the file, or export it again."
        ) from error


def is_georeferenced(dataset: DatasetReader) -> bool:
    return not dataset.transform.is_identity


def _crs(dataset: DatasetReader, path: str) -> CRS:
    if dataset.crs:
        return CRS.from_wkt(dataset.crs.to_wkt())
    for sidecar in (Path(path).with_suffix(suffix) for suffix in (".prj", ".PRJ")):
        if sidecar.is_file():
            return CRS.from_user_input(read_text(sidecar))
    raise UnreadableFileError(
        f"{without_secrets(path)} has coordinates but no CRS. Put a .prj file beside it, or assign one in QGIS."
    )


def tile_tag(dataset: DatasetReader, name: str, row: int, column: int) -> int:
    """A TIFF tile's `OFFSET` or `SIZE` in bytes, in the last band; zero if it was left out."""
    return int(
        dataset.get_tag_item(f"BLOCK_{name}_{column}_{row}", "TIFF", bidx=dataset.count) or 0
    )


def _stored_part(dataset: DatasetReader, path: str) -> shapely.Geometry:
    """Sparse TIFFs leave out empty tiles; a truncated one lists tiles past its end."""
    rows, columns = dataset.shape
    corners = [
        dataset.transform @ corner for corner in ((0, 0), (columns, 0), (columns, rows), (0, rows))
    ]
    whole = shapely.Polygon(corners)
    if dataset.driver != "GTiff":
        dataset.read(1, window=Window(0, rows - 1, 1, 1))
        return whole
    tile_rows, tile_columns = dataset.block_shapes[0]
    down, across = math.ceil(rows / tile_rows), math.ceil(columns / tile_columns)
    offsets = np.array(
        [
            [tile_tag(dataset, "OFFSET", row, column) for column in range(across)]
            for row in range(down)
        ]
    )
    last = divmod(int(offsets.argmax()), across)
    if (
        Path(path).is_file()
        and offsets.max() + tile_tag(dataset, "SIZE", *last) > Path(path).stat().st_size
    ):
        raise UnreadableFileError(f"{path} is cut short. Copy or export it again.")
    if offsets.all():
        return whole
    return outline(offsets > 0, dataset.transform @ Affine.scale(tile_columns, tile_rows)) & whole


def _sample(dataset: DatasetReader, stored: shapely.Geometry) -> Array:
    """(row, column, band) from small windows all over the file."""
    if stored.is_empty:
        return np.zeros((1, 1, dataset.count), dataset.dtypes[0])
    west, south, east, north = stored.bounds
    # Plain colour needs no sample to tell its alpha or its exposure.
    across = 2 if dataset.dtypes == ("uint8",) * 3 else _SAMPLES_ACROSS
    steps = (np.arange(across) + 0.5) / across
    places = [(west + x * (east - west), north - y * (north - south)) for y in steps for x in steps]
    inner = stored.representative_point()
    height, width = (min(_SAMPLE_SIDE_PX, side) for side in dataset.shape)
    windows = []
    for place in [*places, (inner.x, inner.y)]:
        column, row = ~dataset.transform @ place
        left = int(np.clip(column - width / 2, 0, dataset.width - width))
        top = int(np.clip(row - height / 2, 0, dataset.height - height))
        try:
            windows.append(dataset.read(window=Window(left, top, width, height)))
        except RasterioError:  # a damaged tile is reported when its block is mapped
            if dataset.driver != "GTiff" or is_url(dataset.name):
                raise
    if not windows:
        raise RasterioError("no tile can be decoded")
    return np.concatenate(windows, axis=1).transpose(1, 2, 0)


def true_samples(ortho: Ortho, sample: Array, *roles: str) -> Array:
    """(pixel, role) of the sample's valid pixels."""
    places = [ortho.bands.index(role) for role in roles]
    valid = ortho.has_data(sample[..., places], places)
    if "sward_m" not in roles:
        valid &= ~collar(sample[..., places].astype(np.float32), 65535, lossy=False)
    if ortho.has("alpha"):
        valid &= sample[..., ortho.bands.index("alpha")] > 0
    return np.column_stack(
        [ortho.true_values(place, sample[..., place][valid]) for place in places]
    )


def _exposed(ortho: Ortho, sample: Array, bits: int | None = None) -> Ortho:
    roles = [role for role in COLOURS if ortho.has(role)]
    if sample.dtype == np.uint8 or not roles:
        return ortho
    colours = true_samples(ortho, sample, *roles)
    stated = bits if colours.dtype == sample.dtype else None
    return replace(ortho, exposure=Exposure.of(colours, ortho.has("nir"), stated))


def _taken(dataset: DatasetReader) -> date | None:
    try:
        return datetime.strptime(dataset.tags()["TIFFTAG_DATETIME"][:10], "%Y:%m:%d").date()
    except KeyError, ValueError:
        return None


def not_fetched(url: str) -> UnreadableFileError:
    """Raise it from None: GDAL's own error quotes the URL with its signature."""
    return UnreadableFileError(
        f"Part of {without_secrets(url)} could not be fetched or decoded. Renew the link if it has expired, or download the file."
    )


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (RasterioError, CPLE_BaseError) as error:
        if is_url(path):
            raise not_fetched(path) from None
        raise UnreadableFileError(
            f"{path} is damaged or cut short. Copy or export it again."
        ) from error
    except (CRSError, ProjError, UnicodeDecodeError) as error:
        raise UnreadableFileError(
            f"{path} has a CRS that is not tied to the Earth. Assign its true CRS in QGIS."
        ) from error


def _is_placeholder(crs: CRS, transform: Affine) -> bool:
    """No land lies at zero in degrees or in UTM."""
    is_at_zero = max(abs(transform.c), abs(transform.f)) < _PLACEHOLDER_REACH[crs.is_geographic]
    return bool(is_at_zero and (crs.is_geographic or crs.utm_zone))


def describe_ortho(path: str, given_bands: tuple[str, ...] | None = None) -> Ortho:
    """`given_bands` is used when it fits the file's band count, with or without the alpha."""
    shown = without_secrets(path)
    with open_raster(path) as dataset, _explained(shown):
        if not is_georeferenced(dataset):
            raise UnreadableFileError(f"{shown} has no georeferencing. Export it as a GeoTIFF.")
        crs = _crs(dataset, path)
        middle = (dataset.width / 2, dataset.height / 2)
        longitude, latitude = transformer(crs, WGS84).transform(*dataset.transform @ middle)
        pixel_m = pixel_size_m(crs, dataset.transform, *middle)
        if not (abs(latitude) <= 90 and 0 < min(pixel_m) < math.inf):
            raise UnreadableFileError(
                f"{shown} has coordinates that do not fit its CRS. Assign its true CRS in QGIS."
            )
        if _is_placeholder(crs, dataset.transform):
            raise UnreadableFileError(
                f"{shown} lies at the placeholder origin of a mosaic made without GPS, so its place and scale are not real. Stitch it with positions or ground control, or georeference it in QGIS."
            )
        stored = _stored_part(dataset, path)
        sample = _sample(dataset, stored)
        flags = [flag.name for flag in dataset.colorinterp]
        described = [
            described_role(text, dataset.tags(band) | dataset.tags(band, ns="IMAGERY"), flag)
            for band, text, flag in zip(dataset.indexes, dataset.descriptions, flags, strict=True)
        ]
        has_fractions = sample.dtype.kind == "f" or dataset.scales[0] != 1
        if described[0] == "other" and dataset.count <= 2 and has_fractions:
            described[0] = index_in_name(shown)
        bits = (
            dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS") if sample.dtype.kind == "u" else None
        )
        is_striped = dataset.block_shapes[0][1] == dataset.width
        ortho = Ortho(
            paths=(path,),
            crs=crs,
            transform=dataset.transform,
            shape=dataset.shape,
            pixel_m=pixel_m,
            longitude=longitude,
            latitude=latitude,
            bands=band_roles(described, flags, sample, given_bands),
            exposure=Exposure(),
            has_mask=dataset.mask_flag_enums[0] == [MaskFlags.per_dataset],
            nodata=dataset.nodatavals,
            scaling=tuple(zip(dataset.scales, dataset.offsets, strict=True)),
            lossy=dataset.driver == "JPEG" or dataset.profile.get("compress") in ("jpeg", "webp"),
            stripe_bytes_per_row=is_striped * dataset.width * (sample[0, 0].nbytes + 1),
            stored=stored,
            taken=_taken(dataset),
        )
    return _exposed(ortho, sample, bits and int(bits))


def sample_of(ortho: Ortho) -> Array:
    """Stored values as (row, column, band), from small windows all over it."""
    samples = []
    for path in ortho.paths:
        with open_raster(path) as dataset, _explained(ortho.name):
            samples.append(_sample(dataset, ortho.stored))
    return np.concatenate(samples, axis=2)


def stack(parts: Sequence[Ortho]) -> Ortho:
    """One mosaic from files of one band each."""
    first = parts[0]
    for part in parts:
        if part.shape != first.shape or not part.transform.almost_equals(first.transform, 1e-9):
            raise GeopipeError(
                f"{part.name} and {first.name} are bands of one mosaic on different grids. Export them alike."
            )
    whole = replace(
        first,
        **{
            name: sum((getattr(part, name) for part in parts), ())
            for name in ("paths", "bands", "nodata", "scaling")
        },  # type: ignore[arg-type]
        stripe_bytes_per_row=sum(part.stripe_bytes_per_row for part in parts),
    )
    return _exposed(whole, sample_of(whole))
