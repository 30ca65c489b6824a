"""Which imagery each measure reads, and why none suits it."""

from collections.abc import Sequence

from pyproj import CRS

from geopipe.core.errors import GeopipeError
from geopipe.core.notes import note
from geopipe.core.units import describe_length
from geopipe.imagery.bands import COLOURS
from geopipe.imagery.discover import stack_band_files
from geopipe.imagery.mosaic import Mosaic
from geopipe.imagery.ortho import Ortho
from geopipe.imagery.photo import Photo
from geopipe.imagery.plausibility import check_bands
from geopipe.imagery.quality import judge_tags
from geopipe.imagery.reader import layer_names
from geopipe.measures.choose import at_any_scale, is_fine_enough, too_coarse
from geopipe.measures.measure import Measure
from geopipe.observe.photos import unfit_reason

_FINEST_GSD_M = 2e-5


def usable_orthos(found: Sequence[Ortho], has_photos: bool) -> list[Ortho]:
    orthos = stack_band_files(found)
    usable = [ortho for ortho in orthos if ortho.has(*COLOURS) or layer_names(ortho)]
    for ortho in orthos:
        if ortho.gsd_m < _FINEST_GSD_M:
            raise GeopipeError(
                f"{ortho.name} claims {describe_length(ortho.gsd_m)} pixels, finer than any field camera's. Check its CRS and units."
            )
        if ortho in usable:
            check_bands(ortho)
            continue
        if ortho.bands.count("unknown") > 1:
            raise GeopipeError(
                f'{ortho.name} does not say what its {len(ortho.bands)} bands are. Name them in order, as in `bands="blue,green,red,rededge,nir"`.'
            )
        if not usable and not has_photos:
            raise GeopipeError(
                f"{ortho.name} has the bands {', '.join(ortho.bands)}: neither red, green and blue, nor red and NIR. Give the other bands' files too, or check `bands`; one that is already an index is ndvi, ndre or index."
            )
        note(f"{ortho.name} was left out: it has neither colour nor red and NIR.")
    return usable


def _refusal(measure: Measure, orthos: list[Ortho], photos: list[Photo]) -> GeopipeError:
    """Why nothing in the inputs suits a measure."""
    if not measure.needs.takes_photos:
        return GeopipeError(
            f"{measure.name.capitalize()} needs an orthomosaic. Give the one of the same flight."
        )
    scaled = [(photo.gsd_m, photo.name) for photo in photos if photo.gsd_m]
    if photos and not scaled:
        return GeopipeError(
            f"{photos[0].path} has no georeferencing, and its tags do not give its scale. "
            "For photos give `gsd_mm`, or `height_m` if the camera is known; export an orthomosaic as a GeoTIFF."
        )
    finest_m, name = min(scaled + [(ortho.gsd_m, ortho.name) for ortho in orthos])
    if not is_fine_enough(measure.needs, finest_m):
        return too_coarse(measure, name, finest_m)
    if not photos:
        return GeopipeError(
            f"{name} has no blue band, and {measure.name} needs colour. Use the RGB camera's imagery, or {at_any_scale()}."
        )
    reasons = [verdict.reason for verdict in judge_tags(photos[0]) if not verdict.is_usable] or [
        str(unfit_reason(photos[0], measure))
    ]
    return GeopipeError(
        f"No photo can be used for {measure.name}; {photos[0].name}: {reasons[0]}. Use colour photos taken straight down, and check `gsd_mm`."
    )


def pair_with_mosaics(
    measures: list[Measure],
    orthos: list[Ortho],
    photos: list[Photo],
    crs: CRS | None,
    canopy: Ortho | None,
) -> tuple[list[tuple[Measure, Mosaic]], Mosaic | None]:
    """The mosaic of each measure that has one, and one too coarse for them, to guide their photos."""
    pairs: list[tuple[Measure, Mosaic]] = []
    coarse: list[Ortho] = []
    for measure in measures:
        needs = measure.needs
        fine = [
            ortho
            for ortho in orthos
            if is_fine_enough(needs, ortho.gsd_m) and (ortho.has(*COLOURS) or needs.pixel_m is None)
        ]
        has_photos = any(
            not unfit_reason(photo, measure)
            and all(verdict.is_usable for verdict in judge_tags(photo))
            for photo in photos
        )
        if not fine and not has_photos:
            raise _refusal(measure, orthos, photos)
        rest = [ortho for ortho in orthos if ortho not in fine]
        if has_photos:
            coarse = coarse or rest
        else:
            for ortho in (ortho for ortho in rest if not layer_names(ortho)):
                note(f"{ortho.name} is not fit for {measure.name}, and was not used for it.")
        if fine and crs:
            extra = [*rest, *filter(None, [canopy])] if needs.takes_layers else measure.own_files
            mosaic, gsd_m = Mosaic.of(fine, crs, extra), max(ortho.gsd_m for ortho in fine)
            suited = measure.suited_to(gsd_m, mosaic.extent.area, is_photo=False)
            pairs.append((suited.prepared_on(mosaic), mosaic))
    return pairs, Mosaic.of(coarse, crs) if coarse and crs else None
