"""Networks on the CPU, through OpenVINO."""

import platform
import queue
from pathlib import Path

import numpy as np

from geopipe.core.errors import UnreadableFileError
from geopipe.core.types import Array
from geopipe.inference.int8 import quantise
from geopipe.inference.model import Model
from geopipe.inference.quiet_openvino import ov
from geopipe.inference.rewriting import fold_doublings, resize_by_factors
from geopipe.inference.workers import core_count, stream_count

_TRIAL_PX = (256, 256)


def read_graph(path: Path) -> ov.Model:
    try:
        graph = ov.Core().read_model(path)
    except RuntimeError as error:
        raise UnreadableFileError(
            f"{path} is not an ONNX model that OpenVINO can read. Export it again."
        ) from error
    if graph.output(0).partial_shape.rank == 3:  # one class, with no axis for it
        result = graph.get_results()[0]
        result.input(0).replace_source_output(
            ov.opset13.unsqueeze(result.input_value(0), 1).output(0)
        )
        graph.validate_nodes_and_infer_types()
    return graph


def _taking_bytes(graph: ov.Model, model: Model) -> ov.Model:
    """Move the conversion from 8-bit pictures into the graph, where it is fused away."""
    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    scaled = steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
    if not model.card.normalises_itself:
        scaled.mean(list(model.card.mean)).scale(list(model.card.std))
    return steps.build()


class CpuEngine:
    """Runs as many pictures at once as it has streams; further callers wait their turn."""

    def __init__(self, model: Model, exact: bool) -> None:
        graph = read_graph(model.weights)
        card = model.card
        graph.reshape([1, 3, *(card.fixed_size_px or model.exported_px or _TRIAL_PX)])
        resize_by_factors(graph)
        fold_doublings(graph)
        if not card.fixed_size_px:
            graph.reshape([1, 3, -1, -1])
        ranges = (
            model.int8_ranges if not exact and platform.machine() in ("x86_64", "AMD64") else {}
        )
        if ranges:
            quantise(graph, ranges)
        config = {
            "NUM_STREAMS": stream_count(),
            "INFERENCE_NUM_THREADS": core_count(),
            "ENABLE_CPU_PINNING": False,
        }
        # Otherwise OpenVINO picks the shortest float that the CPU has hardware for.
        precision = {"INFERENCE_PRECISION_HINT": "f32"} if exact or ranges else {}
        compiled = ov.Core().compile_model(_taking_bytes(graph, model), "CPU", config | precision)
        float_name = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.description = f"cpu, {'int8' if ranges else float_name}"
        self._requests: queue.SimpleQueue[ov.InferRequest] = queue.SimpleQueue()
        for _ in range(stream_count()):
            self._requests.put(compiled.create_infer_request())

    def __call__(self, rgb: Array) -> Array:
        request = self._requests.get()
        try:
            return np.asarray(request.infer([rgb[None]], share_inputs=True)[0][0])
        finally:
            self._requests.put(request)
