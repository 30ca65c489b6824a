"""The options of `prescribe`, `export` and `report`."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

from geopipe.options.declaring import (
    Flag,
    ManyData,
    Maybe,
    MaybeData,
    MaybeDate,
    MaybeNameOrFile,
    Names,
    Numbers,
    Option,
    Options,
    Plain,
    option,
)
from geopipe.options.shared import Customer, OfSurvey, Signed

UnitSystem = Literal["metric", "us"]
ZONES, SPOT = "zones", "spot"
_N = "KG_N_PER_HA"


class RuleOptions(Options, group="The rule"):
    rule: MaybeNameOrFile = option("See `geopipe rules`.", "NAME_OR_FILE", default=None)
    base_rate: Maybe[float] = option(
        "What this one dressing would be if spread evenly.", _N, default=None, gt=0
    )
    date: MaybeDate = option("The day of spreading; by default today.", "YYYY-MM-DD", default=None)
    column: Maybe[str] = option(
        "For the rules zones, more-where-low and more-where-high.", "NAME", default=None
    )


class ZoneOptions(Options, group="With the rule zones"):
    rates: Numbers = option(
        "One for each zone, from the column's lowest to its highest. Without them, the zones are only shown.",
        "A,B,C",
        default=(),
        ge=0,
    )
    zones: Maybe[int] = option(
        "How many; by default one for each rate, or three.", "N", default=None, ge=2, le=20
    )
    breaks: Plain[Literal["natural", "equal-area"]] = option(
        "How the column is divided.", default="natural"
    )


class SpotOptions(Options, group="With the rule spot"):
    target: Maybe[Literal["docks", "weeds", "green"]] = option(
        "Docks, weeds between rows, or anything green on stubble or fallow.", default=None
    )
    accuracy: Maybe[float] = option(
        "How far off the mosaic's position may be: about 0.05 with RTK, and by default 2.5.",
        "METRES",
        default=None,
        ge=0,
        le=20,
    )
    margin: Maybe[float] = option(
        "Sprayed round each target; by default `accuracy` and 0.3 more.",
        "METRES",
        default=None,
        ge=0,
        le=25,
    )


class ProductOptions(Options, group="The product"):
    product: Plain[str] = option(
        "urea, protected-urea, can, an, ammonium-sulphate, uan28, uan30, uan32 or your own.",
        "NAME",
        default="urea",
    )
    unit: Maybe[str] = option(
        "Give every rate in this unit of any product, not as nitrogen: kg/ha, t/ha, L/ha, seeds/ha, seeds/m2, lb/ac, ton/ac, gal/ac or seeds/ac.",
        "UNIT",
        default=None,
    )
    n_percent: Maybe[float] = option(
        "The product's N by mass.", "PERCENT", default=None, ge=1, le=82
    )
    density: Maybe[float] = option(
        "Of a liquid, which is then dosed by volume.",
        "KG_PER_L",
        default=None,
        stored_as="density_kg_l",
        ge=0.6,
        le=2,
    )
    units: Plain[UnitSystem] = option("Units of the product.", default="metric")
    price: Maybe[float] = option(
        "Of a tonne, or with US units a short ton. With `unit`, also of a litre, a gallon or 1,000 seeds.",
        "PRICE",
        default=None,
        ge=0,
    )
    currency: Maybe[str] = option("Of that price, such as EUR.", "TEXT", default=None)


class LimitOptions(Options, group="Limits"):
    min_rate: Plain[float] = option("The lowest rate.", _N, default=0.0, ge=0)
    max_rate: Maybe[float] = option("The highest rate.", _N, default=None, ge=0)
    step: Maybe[float] = option("Rates are multiples of this.", _N, default=None, gt=0)
    yearly_cap: Maybe[float] = option(
        "No ground goes over it, counting `n_applied`.", _N, default=None, ge=0
    )
    n_applied: Plain[float] = option("So far this year, slurry included.", _N, default=0.0, ge=0)
    total_product: Maybe[float] = option(
        "Share out this much: kg or L, lb or gal, or as in `unit`.", "AMOUNT", default=None, gt=0
    )


class MachineOptions(Options, group="The machine"):
    spreader_min: Maybe[float] = option(
        "In the product's unit; less becomes zero or this. By default 9 kg N/ha.",
        "RATE",
        default=None,
        ge=0,
    )
    width: Plain[float] = option(
        "The spreading width. For the rule spot, one section of the boom, by default 1.",
        "METRES",
        default=12.0,
        stored_as="width_m",
        ge=0.05,
        le=100,
    )
    min_area: Maybe[float] = option(
        "Of a zone; by default the width squared.",
        "M2",
        default=None,
        stored_as="min_area_m2",
        ge=0,
    )
    max_rates: Plain[int] = option("For each base rate.", "N", default=5, ge=2, le=50)
    heading: Plain[float | Literal["auto"]] = option(
        "The driving direction; auto is along the field.", "DEGREES|auto", default=0.0
    )


class ExclusionOptions(Options, group="Ground that gets nothing"):
    exclude: ManyData = option("Polygons that get nothing, from now on.", "FILE", default=())
    watercourses: ManyData = option(
        "Lines or polygons to keep `buffer` away from, from now on.", "FILE", default=()
    )
    buffer: Option[float | Sequence[float], tuple[float, ...]] = option(
        "From watercourses; once, or once for each file.",
        "METRES",
        default=(),
        stored_as="buffer_m",
        gt=0,
        le=1000,
    )
    clear_exclusions: Flag = option(
        "Forget the earlier exclusions and watercourses.", default=False
    )


class RateSettings(
    RuleOptions,
    ZoneOptions,
    SpotOptions,
    ProductOptions,
    LimitOptions,
    MachineOptions,
    ExclusionOptions,
):
    """What a prescription records of how it was made."""

    @property
    def only_shows_zones(self) -> bool:
        return (self.rule or "").casefold() == ZONES and not self.rates


class ExportSettings(Customer, group="Files for the tractor"):
    """`export` keeps an earlier choice of each, so their defaults are in `usual_export`."""

    export: Names = option(
        "Any of isoxml,shapefile,deere,trimble,agleader,cnh,agras,geojson,kml, or all. At first shapefile,isoxml.",
        "FORMATS",
        default=(),
    )
    isoxml_version: Maybe[Literal[3, 4]] = option("At first 3.", default=None)
    isoxml_type: Maybe[Literal["grid2", "grid1", "polygons"]] = option(
        "At first grid2.", default=None
    )

    def over(self, earlier: ExportSettings) -> ExportSettings:
        """These where they were given, and else the `earlier` ones."""
        return earlier.but(
            **{name: value for name, value in vars(ExportSettings.among(self)).items() if value}
        )


@cache
def usual_export() -> ExportSettings:
    return ExportSettings(
        export="shapefile,isoxml",
        isoxml_version=3,
        isoxml_type="grid2",
        client="Client",
        farm="Farm",
    )


class PrescribeOptions(OfSurvey, RateSettings, ExportSettings):
    pass


class ReexportOptions(OfSurvey, ExportSettings):
    redraw: MaybeData = option(
        "Polygons to lay over the zones, each with a rate: in kg N/ha, or in the unit that was prescribed.",
        "FILE",
        default=None,
    )


class ReportOptions(OfSurvey, Customer, Signed):
    units: Maybe[UnitSystem] = option("By default those of the prescription.", default=None)
