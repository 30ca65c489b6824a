"""Drone orthomosaics and cart photos to maps of clover, dry matter and plants, and to nitrogen rates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geopipe.core.errors import GeopipeError

__version__ = "0.3.0"

if TYPE_CHECKING:
    from geopipe.api.batching import batch
    from geopipe.api.calibrating import calibrate
    from geopipe.api.demonstrating import demo
    from geopipe.api.inspecting import inspect
    from geopipe.api.learning import evaluate, train
    from geopipe.api.mapping import map
    from geopipe.api.planning import plan, plots
    from geopipe.api.prescribing import prescribe, reexport, report, rules
    from geopipe.api.publishing import read_survey
    from geopipe.api.simulating import simulate

# Loaded on first use, so that `geopipe --help` imports nothing heavy.
_MODULES = {
    "batch": "batching",
    "calibrate": "calibrating",
    "demo": "demonstrating",
    "evaluate": "learning",
    "reexport": "prescribing",
    "inspect": "inspecting",
    "map": "mapping",
    "plan": "planning",
    "plots": "planning",
    "prescribe": "prescribing",
    "read_survey": "publishing",
    "report": "prescribing",
    "rules": "prescribing",
    "simulate": "simulating",
    "train": "learning",
}

__all__ = [
    "GeopipeError",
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
    "rules",
    "simulate",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'geopipe' has no attribute '{name}'")
    return getattr(import_module(f"geopipe.api.{_MODULES[name]}"), name)
