"""Networks on an NVIDIA GPU, through ONNX Runtime, in half precision and in batches."""

import os
import threading
from concurrent.futures import Future
from importlib.util import find_spec
from typing import Any

import numpy as np

from geopipe.core.errors import GeopipeError
from geopipe.core.types import Array
from geopipe.inference.model import Model

PROVIDER = "CUDAExecutionProvider"
BATCH_SIZE = 8


def _runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def has_cuda() -> bool:
    """Whether a GPU answers. Without its driver this costs no import."""
    import ctypes

    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return (
        driver.cuInit(0) == 0
        and bool(find_spec("onnxruntime"))
        and PROVIDER in _runtime().get_available_providers()
    )


class BatchingEngine:
    """Whoever finds the GPU free runs all the waiting pictures of its own shape together."""

    def __init__(self, model: Model, exact: bool, provider: str = PROVIDER) -> None:
        runtime = _runtime()
        import onnx
        from onnxruntime.transformers.float16 import convert_float_to_float16

        graph = onnx.load(model.weights)
        sides = graph.graph.input[0].type.tensor_type.shape.dim
        self._fixed_batch = sides[0].dim_value
        if model.card.fixed_size_px is None:
            sides[2].dim_param, sides[3].dim_param = "rows", "columns"
            graph.graph.output[0].type.tensor_type.ClearField("shape")
            del graph.graph.value_info[:]
        if not exact:
            graph = convert_float_to_float16(graph, keep_io_types=True)
        if provider == PROVIDER:
            runtime.preload_dlls()
        # Otherwise cuDNN times every algorithm again for each new shape, and ours change often.
        options = {"cudnn_conv_algo_search": "HEURISTIC"} if provider == PROVIDER else {}
        self._session = runtime.InferenceSession(
            graph.SerializeToString(), providers=[(provider, options)]
        )
        self._session.disable_fallback()
        if self._session.get_providers()[0] != provider:
            raise GeopipeError(
                'The GPU could not be started, probably for lack of CUDA or cuDNN. Install geopipe\'s gpu extra, or use `device="cpu"`.'
            )
        self.description = (
            f"{provider.removesuffix('ExecutionProvider').lower()}, {'f32' if exact else 'f16'}"
        )
        self._card = model.card
        self._waiting: list[tuple[Array, Future[Array]]] = []
        self._list_lock = threading.Lock()
        self._device_lock = threading.Lock()

    def _run_waiting(self, shape: tuple[int, ...]) -> None:
        with self._list_lock:
            batch = [item for item in self._waiting if item[0].shape == shape][
                : self._fixed_batch or BATCH_SIZE
            ]
            taken = {id(item) for item in batch}
            self._waiting = [item for item in self._waiting if id(item) not in taken]
        pictures = [item[0] for item in batch]
        pictures += pictures[:1] * (self._fixed_batch - len(batch))
        try:
            outputs = self._session.run(
                None, {self._session.get_inputs()[0].name: np.stack(pictures)}
            )[0]
        except Exception as error:  # every caller in the batch must hear of it
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), output in zip(batch, outputs, strict=False):
                future.set_result(output[None] if output.ndim == 2 else output)

    def __call__(self, rgb: Array) -> Array:
        scaled = rgb / np.float32(255)
        if not self._card.normalises_itself:
            scaled = (scaled - np.array(self._card.mean, np.float32)) / np.array(
                self._card.std, np.float32
            )
        planes = np.ascontiguousarray(scaled.transpose(2, 0, 1))
        answer: Future[Array] = Future()
        with self._list_lock:
            self._waiting.append((planes, answer))
        with self._device_lock:
            while not answer.done():
                self._run_waiting(planes.shape)
        return answer.result()
