"""For each portable format, the few calls that run one file."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.inference.routing import Arrays, Step, joined
from densenet_keras.inference.runtime.extras import import_extra
from densenet_keras.prefetching import CORES

# ONNX Runtime keeps the memory of its largest run, and gains no speed from larger ones.
_IMAGES_AT_ONCE = 8


def open_onnx(file: Path, precision: str = "float32") -> Step:
    onnxruntime = import_extra("onnxruntime", "onnx")
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    inputs = [given.name for given in session.get_inputs()]
    outputs = [result.name for result in session.get_outputs()]

    def run(state: Mapping[str, np.ndarray]) -> Arrays:
        answers = (session.run(outputs, part) for part in _parts(state, inputs, _IMAGES_AT_ONCE))
        return joined(dict(zip(outputs, answer, strict=True)) for answer in answers)

    return run


def open_openvino(file: Path, precision: str = "float32") -> Step:
    core = import_extra("openvino", "openvino").Core()
    # A mapped file that is overwritten would crash the server.
    core.set_property({"ENABLE_MMAP": False})
    # Some processors would default to half precision, and other programs may want the same cores.
    hint = {"float32": "f32", "bfloat16": "bf16"}[precision]
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": hint, "ENABLE_CPU_PINNING": False})
    model = core.read_model(file)
    model.reshape({port: [1, *port.partial_shape.get_min_shape()[1:]] for port in model.inputs})
    inputs, outputs = (list(map(_own_name, ports)) for ports in (model.inputs, model.outputs))

    @cache
    def compiled(aim: str) -> Any:
        return core.compile_model(model, "CPU", {"PERFORMANCE_HINT": aim})

    def run(state: Mapping[str, np.ndarray]) -> Arrays:
        """All cores share a lone image. In a batch each takes its own, which stays in its cache."""
        images = list(_parts(state, inputs, 1))
        network = compiled("LATENCY" if len(images) == 1 else "THROUGHPUT")
        requests = [network.create_infer_request() for _ in images]
        for request, image in zip(requests, images, strict=True):
            request.start_async(image)
        for request in requests:
            request.wait()
        return joined(dict(zip(outputs, one.results.values(), strict=True)) for one in requests)

    return run


def open_litert(file: Path, precision: str = "float32") -> Step:
    litert = import_extra("ai_edge_litert.interpreter", "litert")
    interpreter = litert.Interpreter(model_content=file.read_bytes(), num_threads=min(CORES, 8))
    signature, one_at_a_time = interpreter.get_signature_runner(), threading.Lock()
    inputs = list(signature.get_input_details())

    def run(state: Mapping[str, np.ndarray]) -> Arrays:
        with one_at_a_time:
            return joined(signature(**image) for image in _parts(state, inputs, 1))

    return run


# Each gives a step that any thread may call, with one image or more.
ENGINES = {"onnx": open_onnx, "openvino": open_openvino, "litert": open_litert}


def _parts(state: Mapping[str, np.ndarray], names: Sequence[str], size: int) -> Iterator[Arrays]:
    for start in range(0, len(state[names[0]]), size):
        yield {name: state[name][start : start + size] for name in names}


def _own_name(port: Any) -> str:
    """OpenVINO also keeps the names that TensorFlow gave a tensor, such as `Identity:0`."""
    return next(name for name in sorted(port.names) if re.fullmatch("[a-z]+[0-9]*", name))
