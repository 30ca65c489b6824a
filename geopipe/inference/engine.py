"""One contract for running a network, whatever the hardware."""

import threading
from dataclasses import dataclass
from typing import Protocol

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe.inference.cuda import BATCH_SIZE, BatchingEngine, has_cuda
from geopipe.inference.model import Model
from geopipe.inference.workers import core_count, stream_count

_MAX_LOADED = 8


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
    def choose(cls, name: str, exact: bool = False) -> "Device":
        if name == "cpu" or (name == "auto" and not has_cuda()):
            return cls("cpu", exact)
        if name not in ("auto", "cuda"):
            raise GeopipeError(f"'{name}' is not a device. Use auto, cpu or cuda.")
        if not has_cuda():
            raise GeopipeError(
                "No CUDA device can be used. Install geopipe's gpu extra and an NVIDIA driver, or use --device cpu."
            )
        return cls("cuda", exact)

    @property
    def thread_count(self) -> int:
        """More threads than the network can use at once, so that reading stays ahead of it."""
        return max(core_count(), 2 * BATCH_SIZE) if self.kind == "cuda" else stream_count() + 1


_loaded: dict[tuple[str, Device], Engine] = {}
_loading = threading.Lock()


def engine_description(model: Model, device: Device) -> str:
    """The device, and its precision if this process has run the model."""
    engine = _loaded.get((model.sha256, device))
    return engine.description if engine else device.kind


def load_engine(model: Model, device: Device) -> Engine:
    """Each process compiles a model once, however many threads ask for it."""
    with _loading:
        key = (model.sha256, device)
        if key not in _loaded:
            if len(_loaded) == _MAX_LOADED:
                del _loaded[next(iter(_loaded))]
            if device.kind == "cuda":
                _loaded[key] = BatchingEngine(model, device.exact)
            else:
                from geopipe.inference.cpu import CpuEngine

                _loaded[key] = CpuEngine(model, device.exact)
        return _loaded[key]
