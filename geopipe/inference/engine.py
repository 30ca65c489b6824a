"""One contract for running a network, whatever the hardware."""

import threading
from dataclasses import dataclass
from typing import Protocol

from cachetools import LRUCache, cached

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe.inference.cuda import BATCH_SIZE, BatchingEngine, has_cuda
from geopipe.inference.model import Model
from geopipe.inference.workers import core_count, stream_count
from geopipe.options.shared import Hardware


class Engine(Protocol):
    description: str

    def __call__(self, rgb: Array) -> Array:
        """The network's output for one 8-bit (row, column, RGB) picture. Thread-safe."""


@dataclass(frozen=True)
class Device:
    kind: str = "cpu"
    exact: bool = False
    """Float32, instead of the fastest precision that keeps the scores."""

    @classmethod
    def choose(cls, options: Hardware) -> Device:
        is_cuda = options.device != "cpu" and has_cuda()
        if options.device == "cuda" and not is_cuda:
            raise GeopipeError(
                'No CUDA device can be used. Install geopipe\'s gpu extra and an NVIDIA driver, or use `device="cpu"`.'
            )
        return cls("cuda" if is_cuda else "cpu", options.precision == "float32")

    @property
    def thread_count(self) -> int:
        """More threads than the network can use at once, so that reading stays ahead of it."""
        return max(core_count(), 2 * BATCH_SIZE) if self.kind == "cuda" else stream_count() + 1


@cached(
    LRUCache(8), key=lambda model, device: (model.sha256, device), condition=threading.Condition()
)
def load_engine(model: Model, device: Device) -> Engine:
    """Each process compiles a model once, however many threads ask for it."""
    if device.kind == "cuda":
        return BatchingEngine(model, device.exact)
    from geopipe.inference.cpu import CpuEngine

    return CpuEngine(model, device.exact)


def engine_description(model: Model, device: Device) -> str:
    """The device, and its precision if this process has run the model."""
    engine = (load_engine.cache or {}).get((model.sha256, device))
    return engine.description if engine else device.kind
