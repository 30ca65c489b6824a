"""Drone orthomosaics and cart photos to maps of clover, dry matter and plants, and to nitrogen rates."""

from geopipe.api.verbs import (
    batch,
    calibrate,
    demo,
    evaluate,
    inspect,
    map,
    plan,
    plots,
    prescribe,
    read_survey,
    reexport,
    report,
    review,
    rules,
    simulate,
    train,
)
from geopipe.core.errors import GeopipeError
from geopipe.core.version import __version__

__all__ = [
    "GeopipeError",
    "__version__",
    "batch",
    "calibrate",
    "demo",
    "evaluate",
    "inspect",
    "map",
    "plan",
    "plots",
    "prescribe",
    "read_survey",
    "reexport",
    "report",
    "review",
    "rules",
    "simulate",
    "train",
]
