"""Options that several commands take."""

from typing import Literal

from geopipe.core.progress import Progress, no_progress
from geopipe.options.declaring import Flag, Location, Maybe, MaybeFile, Options, Plain, option

BANDS = option(
    "An orthomosaic's bands in order, such as blue,green,red,rededge,nir.", "NAMES", default=()
)
GSD_MM = option("Ground size of a photo's pixel, in mm.", "X[,Y]", default=None, is_size=True, gt=0)
POSITIONS_CRS = option("The CRS of a table's x and y.", "CRS", default=None)
CROP_PRESET = option(
    "canola, soybean, maize, beet, potato or a TOML file.", "NAME", default="other"
)


class Watched(Options):
    progress: Plain[Progress] = option(
        "Called with a step's name, the work done and the work in all.", default=no_progress
    )


class OfSurvey(Options):
    folder: Location = option("A survey's folder.", "DIR", kw_only=False)


class Hardware(Options, group="Hardware"):
    device: Plain[Literal["auto", "cpu", "cuda"]] = option(
        "Where to run the models.", default="auto"
    )
    precision: Plain[Literal["auto", "float32"]] = option(
        "float32 is slower, for comparisons.", default="auto"
    )


class Customer(Options, group="Names"):
    client: Maybe[str] = option("The client's name.", "TEXT", default=None)
    farm: Maybe[str] = option("The farm's name.", "TEXT", default=None)


class Signed(Options, group="On the report"):
    consultant: Plain[str] = option("Who signs it.", "TEXT", default="")
    logo: MaybeFile = option(
        "A picture for its head; by default the farm's logo.png or logo.jpg.", "FILE", default=None
    )
    comments: Plain[str] = option("Your own words, printed under the decision.", "TEXT", default="")


class AppOptions(Options):
    folder: MaybeFile = option(
        "A farm or a survey to open.", "[FOLDER]", default=None, kw_only=False
    )
    port: Plain[int] = option(
        "On this computer; 0 is any that is free.", "N", default=0, ge=0, le=65535
    )
    no_browser: Flag = option("Only print the address.", default=False)
