"""Sort any mix of files and folders into orthomosaics and photos."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

import rasterio

from geopipe.core.errors import GeopipeError, UnreadableFileError
from geopipe.core.files import check_name
from geopipe.core.folder import is_output_folder, settle
from geopipe.core.manifest import SUPERSEDED, results_in
from geopipe.core.sources import SomePath
from geopipe.imagery.bands import band_in_name, parse_bands
from geopipe.imagery.ortho import (
    RETRYING,
    Ortho,
    describe_ortho,
    is_georeferenced,
    is_url,
    open_raster,
    stack,
)
from geopipe.imagery.photo import HEIF_SUFFIXES, Photo, describe_photo

MAX_FILES = 200_000
_RASTER_SUFFIXES = (".tif", ".tiff", ".jp2")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", *HEIF_SUFFIXES, *_RASTER_SUFFIXES)
_SIDECAR_SUFFIXES = (".jgw", ".jpgw", ".jpegw", ".pgw", ".pngw", ".wld")


@dataclass
class Inputs:
    orthos: list[Ortho] = field(default_factory=list)
    photos: list[Photo] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """Each such file's path, and what is wrong with it."""


def _images_in(folder: Path) -> Iterator[Path]:
    results: set[Path] = set()
    visited: set[str] = set()
    for root, folders, files in os.walk(folder, followlinks=True):
        if os.path.realpath(root) in visited:  # links can lead in a circle
            folders.clear()
            continue
        visited.add(os.path.realpath(root))
        is_ours = is_output_folder(Path(root))
        results |= results_in(Path(root)) if is_ours else set()
        folders[:] = sorted(
            name for name in folders if name[0] != "." and not (is_ours and name == SUPERSEDED)
        )
        # macOS's ._ files have an image's ending, and are none.
        images = (
            Path(root, name)
            for name in sorted(files)
            if name[0] != "." and name.lower().endswith(_SUFFIXES)
        )
        yield from (path for path in images if path not in results)


def _expand(paths: Sequence[SomePath]) -> list[str]:
    found: dict[str, str] = {}
    for folder in {Path(path) if Path(path).is_dir() else Path(path).parent for path in paths}:
        settle(folder)
    for text in (os.fspath(path) for path in paths):
        if is_url(text):
            found[text] = text
            continue
        path = Path(text)
        if not path.exists():
            raise UnreadableFileError(f"{path} does not exist. Check the name.")
        files = list(_images_in(path)) if path.is_dir() else [path]
        if not files:
            raise UnreadableFileError(
                f"{path} holds no images. Give a folder of GeoTIFF, JPEG, PNG or HEIC files."
            )
        if path.is_file() and path.suffix.lower() not in _SUFFIXES:
            raise UnreadableFileError(
                f"{path} is not of a kind that geopipe reads. Give GeoTIFF, JPEG, PNG or HEIC files."
            )
        for file in files:
            check_name(file)
        found |= {os.path.realpath(file): str(file) for file in files}
    if not 0 < len(found) <= MAX_FILES:
        raise GeopipeError(f"A run takes 1 to {MAX_FILES:,} images, not {len(found):,}.")
    return list(found.values())


def _is_ortho(text: str) -> bool:
    path = Path(text)
    if is_url(text):
        return True
    sidecars = [
        path.with_suffix(case(suffix))
        for suffix in _SIDECAR_SUFFIXES
        for case in (str.lower, str.upper)
    ]
    if path.suffix.lower() not in _RASTER_SUFFIXES and not any(
        sidecar.exists() for sidecar in (*sidecars, Path(f"{text}.aux.xml"))
    ):
        return False
    with open_raster(text) as dataset:
        return is_georeferenced(dataset)


def _with_unique_names(photos: list[Photo]) -> list[Photo]:
    """Cameras restart their numbering in each folder."""
    counts = Counter(photo.name for photo in photos)
    # Compared part by part, since they may lie on different drives.
    clashing = [photo.path.absolute().parts for photo in photos if counts[photo.name] > 1]
    shared = sum(
        1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*clashing, strict=False))
    )
    return [
        replace(
            photo,
            name="/".join(part.strip(":/\\") for part in photo.path.absolute().parts[shared:]),
        )
        if counts[photo.name] > 1
        else photo
        for photo in photos
    ]


def discover(
    paths: Sequence[SomePath], bands: Sequence[str] | None = None, besides: Iterable[Path] = ()
) -> Inputs:
    """An unreadable photo is listed, and an unreadable orthomosaic stops the run.

    Files that have another use, and may lie in the same folder, are `besides`.
    """
    given = parse_bands(bands) if bands else None
    inputs, others = Inputs(), set(map(os.path.realpath, besides))
    with rasterio.Env(**RETRYING):
        every = _expand(paths)
        for path in [each for each in every if os.path.realpath(each) not in others] or every:
            try:
                if not _is_ortho(path):
                    inputs.photos.append(describe_photo(Path(path)))
                    continue
            except UnreadableFileError as error:
                if path.lower().endswith(_RASTER_SUFFIXES) and Path(path) in [
                    Path(each) for each in paths
                ]:
                    raise
                inputs.unreadable[path] = str(error)
                continue
            inputs.orthos.append(describe_ortho(path, given))
    if not inputs.orthos and not inputs.photos:
        raise UnreadableFileError(next(iter(inputs.unreadable.values())))
    if (
        given
        and inputs.orthos
        and not any(ortho.bands[: len(given)] == given for ortho in inputs.orthos)
    ):
        first = inputs.orthos[0]
        raise GeopipeError(
            f"`bands` names {len(given)} bands, but {first.name} has {len(first.bands)}. Name each band in order."
        )
    inputs.photos = _with_unique_names(inputs.photos)
    return inputs


def stack_band_files(orthos: Sequence[Ortho]) -> list[Ortho]:
    """Join one-band files whose names end in their band, as Pix4D and DJI Terra write them."""
    whole = []
    groups = defaultdict(list)
    for ortho in orthos:
        named = band_in_name(ortho.name)
        if (
            named
            and ortho.bands[0] in ("unknown", named[1], "red")
            and ortho.bands[1:] in ((), ("alpha",))
        ):
            groups[named[0]].append(replace(ortho, bands=(named[1], *ortho.bands[1:])))
        else:
            whole.append(ortho)
    return whole + [stack(parts) for parts in groups.values()]
