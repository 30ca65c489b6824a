"""The options of `map`, `batch`, `inspect` and `calibrate`."""

from collections.abc import Sequence

from geopipe.options.declaring import (
    Data,
    Flag,
    Location,
    Maybe,
    MaybeData,
    MaybeDate,
    MaybeFile,
    MaybePair,
    NameOrFile,
    Names,
    NamesOrFiles,
    Option,
    Options,
    Plain,
    option,
)
from geopipe.options.shared import (
    BANDS,
    CROP_PRESET,
    GSD_MM,
    POSITIONS_CRS,
    Hardware,
    OfSurvey,
    Watched,
)


class Measuring(Options, group="What to map"):
    measure: Names = option(
        "Any of clover,stand,biomass,docks,height,vegetation.", "NAMES", default=()
    )
    model: NamesOrFiles = option(
        "Your own model: a trained folder or a Deepness .onnx file.", "PATH", default=()
    )
    date: MaybeDate = option(
        "The day of the visit, where the imagery does not say.", "YYYY-MM-DD", default=None
    )
    masks: Flag = option("Also save class masks and annotated pictures.", default=False)


class Areas(Options, group="Fields, cells and plots"):
    boundary: MaybeData = option(
        "Field polygons; those that the imagery covers are mapped.", "FILE", default=None
    )
    all_fields: Flag = option(
        "Keep the boundary's other fields too, with no estimates.", default=False
    )
    cell: Plain[float] = option(
        "Cell size.", "METRES", default=5.0, stored_as="cell_m", ge=0.01, le=1000
    )
    plots: MaybeData = option("Trial plots.", "FILE", default=None)
    plot_buffer: Plain[float] = option(
        "Leave out this rim of each plot.",
        "METRES",
        default=0.0,
        stored_as="plot_buffer_m",
        ge=0,
        le=100,
    )


class Orthomosaics(Options, group="Orthomosaics"):
    bands: Names = BANDS
    canopy_height: MaybeFile = option(
        "A raster of sward height in metres, for biomass.", "FILE", default=None
    )
    dsm: MaybeFile = option("The flight's surface model, for height.", "FILE", default=None)
    ground: MaybeFile = option(
        "A terrain model or an earlier flight's surface; by default the soil between plants.",
        "FILE",
        default=None,
    )
    index_maps: Flag = option("Also save indices and height at full resolution.", default=False)
    coverage: Maybe[float] = option(
        "Look at only this share of each cell.", "FRACTION", default=None, gt=0, le=1
    )


class PhotoScale(Options, group="Photos"):
    gsd_mm: MaybePair = GSD_MM
    height_m: Maybe[float] = option(
        "The camera's height above the ground.", "METRES", default=None, gt=0, le=1000
    )
    dem: MaybeFile = option(
        "Terrain heights, to correct heights above take-off.", "FILE", default=None
    )
    take_off: MaybePair = option(
        "With `dem`; by default the first photo's place.", "LAT,LON", default=None
    )
    frame_mask: MaybeFile = option(
        "Black where every photo shows a wheel or a frame.", "IMAGE", default=None
    )
    photo_table: MaybeData = option("Each photo's ndvi, height_cm or plot.", "FILE", default=None)


class PhotoPlaces(Options, group="Where photos were taken"):
    positions: MaybeData = option(
        "A table of positions by file name, or a GPX or CSV track.", "FILE", default=None
    )
    positions_crs: Maybe[str] = POSITIONS_CRS
    time_zone: Maybe[str] = option(
        "Of the camera's clock, such as Europe/Dublin or +01:00.", "ZONE", default=None
    )
    clock_offset: Plain[float] = option(
        "Added to the camera's time.", "SECONDS", default=0.0, stored_as="clock_offset_s"
    )
    antenna_offset: Option[str | Sequence[float], tuple[float, float]] = option(
        "Metres from the antenna to the camera.",
        "AHEAD,RIGHT",
        default=(0.0, 0.0),
        stored_as="antenna_offset_m",
    )


class PhotoOptions(PhotoScale, PhotoPlaces):
    """All that a user can add to a photo's own tags."""


class Sowing(Options, group="Crops"):
    crop: NameOrFile = CROP_PRESET
    row_spacing: Maybe[float] = option(
        "The drill's spacing; corrects each photo's scale.",
        "METRES",
        default=None,
        stored_as="row_spacing_m",
        ge=0.1,
        le=1.5,
    )
    seeding_rate: Maybe[float] = option(
        "Flag counts above it.",
        "SEEDS_PER_M2",
        default=None,
        stored_as="seeding_rate_m2",
        gt=0,
        le=2000,
    )
    target_stand: Maybe[float] = option(
        "Instead of the crop's own target.",
        "PLANTS_PER_M2",
        default=None,
        stored_as="target_plants_m2",
        gt=0,
        le=2000,
    )


class Running(Hardware, group="Hardware"):
    scheduler: Maybe[str] = option("Run on this Dask cluster.", "ADDRESS", default=None)
    block_px: Maybe[int] = option(
        "Side of a block, by default up to 1024; smaller needs less memory.",
        "PIXELS",
        default=None,
        ge=256,
        le=4096,
        multiple_of=128,
    )


class MapSettings(Measuring, Areas, Orthomosaics, PhotoOptions, Sowing, Running):
    """What a survey records of how it was made."""


class MapOptions(MapSettings, Watched):
    inputs: NamesOrFiles = option(
        "Orthomosaics, photos and folders of them.", "INPUT...", kw_only=False
    )
    output: Location = option("Where the survey goes. Running again resumes.", "DIR", kw_only=False)


class BatchOptions(MapSettings, Watched):
    folder: Location = option(
        "It has a subfolder or a GeoTIFF for each field.", "FOLDER", kw_only=False
    )
    output: Location = option("Where the surveys go, one folder a field.", "DIR", kw_only=False)


class InspectOptions(PhotoOptions):
    inputs: NamesOrFiles = option(
        "Orthomosaics, photos and folders of them.", "INPUT...", kw_only=False
    )
    bands: Names = BANDS


class SampleSettings(Options):
    """How a table of ground samples is read."""

    cutting_height_cm: Maybe[float] = option(
        "At which the samples were cut; 0 is to the ground.", "CM", default=None, ge=0
    )
    plate_equation: MaybePair = option("kg DM/ha = A x plate reading + B.", "A,B", default=None)
    dm_percent: Maybe[float] = option(
        "Dry matter in fresh weights, where the table does not say.",
        "PERCENT",
        default=None,
        ge=5,
        le=90,
    )
    quadrat_m2: Maybe[float] = option(
        "The area cut, where the table does not say.", "M2", default=None, ge=0.001, le=100
    )
    positions_crs: Maybe[str] = POSITIONS_CRS


class CalibrateOptions(SampleSettings):
    folder: Location = option("A survey's folder.", "DIR", kw_only=False)
    samples: Data = option(
        "A table of five or more ground samples, or a walk by paddock.", "SAMPLES", kw_only=False
    )


class ReviewOptions(OfSurvey, Watched):
    squares: Plain[int] = option(
        "Ask for this many more squares to count, to narrow the interval.",
        "NUMBER",
        default=0,
        ge=0,
        le=200,
    )
    undo: Flag = option("Take back the last round of answers, or of edits in QGIS.", default=False)
    seed: Plain[int] = option("For the random squares and spots.", "NUMBER", default=0, ge=0)
