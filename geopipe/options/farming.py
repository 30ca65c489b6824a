"""The options of `farm`, `applied`, `season` and `compare`."""

from geopipe.options.declaring import (
    Flag,
    Location,
    Maybe,
    MaybeData,
    MaybeDate,
    MaybeNameOrFile,
    MaybePair,
    Names,
    Options,
    option,
)
from geopipe.options.prescribing import ExclusionOptions, UnitSystem
from geopipe.options.shared import Customer, OfSurvey, Signed

_N = "KG_N_PER_HA"


class Office(Customer, group="Names"):
    consultant: Maybe[str] = option("Who signs the reports.", "TEXT", default=None)
    units: Maybe[UnitSystem] = option("Of products and reports.", default=None)
    currency: Maybe[str] = option("Of prices, such as EUR.", "TEXT", default=None)


class Spreading(Options, group="The product and the spreader"):
    product: Maybe[str] = option("The usual one, as for prescribe.", "NAME", default=None)
    n_percent: Maybe[float] = option("Its N by mass.", "PERCENT", default=None, ge=1, le=82)
    density: Maybe[float] = option("Of a liquid.", "KG_PER_L", default=None, ge=0.6, le=2)
    price: Maybe[float] = option(
        "Of a tonne, or with US units a short ton.", "PRICE", default=None, ge=0
    )
    width: Maybe[float] = option("The spreading width.", "METRES", default=None, ge=0.05, le=100)
    spreader_min: Maybe[float] = option(
        "Its lowest rate, in the product's unit.", "RATE", default=None, ge=0
    )
    export: Names = option("The files that its terminal takes.", "FORMATS", default=())


class Law(Options, group="Limits"):
    yearly_cap: Maybe[float] = option(
        "No ground goes over it in a year.", _N, default=None, ge=0, le=2000
    )
    max_rate: Maybe[float] = option("Of one dressing.", _N, default=None, ge=0)
    closed: Names = option(
        "The first and last day with no spreading, such as '15 Sep,26 Jan'.", "FROM,TO", default=()
    )
    year_starts: Maybe[str] = option("Of the cap's year; at first 1 Jan.", "DAY", default=None)


class Grass(Options, group="Grass and stock"):
    cutting_height_cm: Maybe[float] = option(
        "Covers are measured above it; 0 is to the ground.", "CM", default=None, ge=0, le=15
    )
    plate_equation: MaybePair = option("kg DM/ha = A x plate reading + B.", "A,B", default=None)
    livestock_units: Maybe[float] = option(
        "Grazing the farm; a dairy cow is one.", "NUMBER", default=None, gt=0, le=100_000
    )
    intake: Maybe[float] = option(
        "Of grass, for each of them in a day; at first 18.", "KG_DM", default=None, gt=0, le=40
    )
    rotation_days: Maybe[float] = option(
        "Between a paddock's grazings; at first 21.", "DAYS", default=None, ge=1, le=200
    )
    residual: Maybe[float] = option(
        "Left after grazing; at first 150, or 1,500 to the ground.",
        "KG_DM_PER_HA",
        default=None,
        ge=0,
        le=4000,
    )
    low_clover: Maybe[float] = option(
        "Paddocks with less are listed for oversowing; at first 10.",
        "PERCENT",
        default=None,
        ge=1,
        le=100,
    )


class FarmSettings(Office, Spreading, Law, Grass):
    """The keys of `farm.toml`."""


class FarmOptions(FarmSettings, ExclusionOptions):
    folder: Location = option("The farm's folder, made if need be.", "FARM", kw_only=False)
    boundary: MaybeData = option("Its paddocks; needed the first time.", "FILE", default=None)
    preset: MaybeNameOrFile = option(
        "Limits of ireland-a, ireland-b, ireland-c, england-nvz-grass, england-nvz-tillage or new-zealand.",
        "NAME_OR_FILE",
        default=None,
    )
    unset: Names = option("Settings to forget, such as price,preset.", "NAMES", default=())


class AppliedOptions(OfSurvey):
    date: MaybeDate = option(
        "When it was spread; by default the prescription's day.", "YYYY-MM-DD", default=None
    )
    undo: Flag = option("Take it out of the ledger again.", default=False)
    not_spread: Flag = option("It was never spread, so stop asking about it.", default=False)


class SeasonOptions(Signed):
    folder: Location = option("A farm's folder.", "FARM", kw_only=False)
    date: MaybeDate = option("Leave out the visits after this day.", "YYYY-MM-DD", default=None)


class CompareOptions(Options):
    earlier: Location = option("A survey's folder.", "EARLIER", kw_only=False)
    later: Location = option("That of a later survey of the same ground.", "LATER", kw_only=False)
    output: Location = option("Where the map of change goes.", "DIR", kw_only=False)
