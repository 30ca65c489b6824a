"""Compile a run's models on a second core, while the first is still importing libraries."""

import threading
from collections.abc import Mapping
from typing import Any

from geopipe.api.map_options import MapOptions
from geopipe.inference.engine import Device, load_engine
from geopipe.inference.model import TASKS, shipped_model


def start_compiling(options: Mapping[str, Any]) -> None:
    """The run finds each engine ready, or waits for it."""
    given = MapOptions.checked(options)
    if given.model or given.scheduler:
        return
    device = Device.choose(given.device, given.precision == "float32")
    # Which clover network runs depends on the imagery, and the fast one is where waiting shows most.
    for name in TASKS:
        if name in given.measure:
            threading.Thread(target=load_engine, args=(shipped_model(name), device)).start()
