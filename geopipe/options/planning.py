"""The options of `plan`, `plots` and `trial`."""

from collections.abc import Sequence

from geopipe.core.sources import InMemory
from geopipe.options.declaring import (
    Data,
    FileOrFrame,
    Location,
    Maybe,
    MaybeData,
    MaybeNameOrFile,
    Names,
    NamesOrFiles,
    Option,
    Options,
    Plain,
    option,
)
from geopipe.options.prescribing import UnitSystem
from geopipe.options.shared import BANDS, Customer, Signed, Watched


class PlanOptions(Watched):
    boundary: Data = option("Field polygons.", "BOUNDARY", kw_only=False)
    output: Location = option("Where the GPX, KML and CSV files go.", "DIR", kw_only=False)
    photos: Plain[int] = option("How many.", "N", default=100, gt=0)
    ortho: MaybeNameOrFile = option(
        "An orthomosaic, to cover the field's different looks too.", "FILE", default=None
    )
    bands: Names = BANDS
    camera: MaybeNameOrFile = option(
        "To be told the height, such as mavic-3e.", "NAME_OR_PHOTO", default=None
    )
    measure: Names = option("That the height is for.", "NAMES", default=("clover",))


class PlotOptions(Options):
    output: Location = option("A new GeoPackage.", "FILE.gpkg", kw_only=False)
    corners: Option[FileOrFrame | Sequence[float], str | tuple[float, ...] | InMemory] = option(
        "Four corners in order round the trial, or a file of them.", "LAT,LON,..."
    )
    rows: Plain[int] = option("Of plots; the first runs from the first corner to the second.", "N")
    columns: Plain[int] = option("Plots in a row.", "N")
    alley: Option[str | float | Sequence[float], tuple[float, float]] = option(
        "Between columns, and between rows.", "METRES[,METRES]", default=(0.0, 0.0), is_size=True
    )


class TrialOptions(Customer, Signed):
    surveys: NamesOrFiles = option(
        "Folders that were mapped with plots.", "SURVEY...", kw_only=False
    )
    output: Location = option("Where the tables and the report go.", "DIR", kw_only=False)
    treatments: MaybeData = option("A table with a row for each plot.", "FILE", default=None)
    by: Names = option(
        "The columns, of that table or the plots, that make a treatment; by default treatment.",
        "NAMES",
        default=(),
    )
    units: Maybe[UnitSystem] = option("Of the report.", default=None)
