"""Compile a run's models on a second core, while the first is still importing libraries."""

import threading

from geopipe.inference.engine import Device, load_engine
from geopipe.inference.loading import SHIPPED, shipped_model
from geopipe.options.mapping import MapOptions


def start_compiling(options: MapOptions) -> None:
    """The run finds each engine ready, or waits for it."""
    if options.model or options.scheduler:
        return
    device = Device.choose(options)
    # A measure may choose another network for this imagery, but its own is where waiting shows most.
    for name in set(options.measure) & set(SHIPPED):
        threading.Thread(target=load_engine, args=(shipped_model(name), device)).start()
