"""For each portable format, the few calls that take pixels to probabilities and features."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from densenet_keras.inference.runtime.extras import import_extra

INPUT = "pixels"
OUTPUTS = ("probabilities", "features")
# ONNX Runtime keeps the memory of its largest run, and gains no speed from larger ones.
_IMAGES_AT_ONCE = 8

Outputs: TypeAlias = dict[str, np.ndarray]
# Takes uint8 [N, H, W, 3] at the model's size, from any thread.
Engine: TypeAlias = Callable[[np.ndarray], Outputs]


def _joined(parts: Iterable[Any]) -> Outputs:
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in OUTPUTS}


def open_onnx(file: Path) -> Engine:
    onnxruntime = import_extra("onnxruntime", "onnx")
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])

    def run(pixels: np.ndarray) -> Outputs:
        parts = np.split(pixels, range(_IMAGES_AT_ONCE, len(pixels), _IMAGES_AT_ONCE))
        answers = (session.run(OUTPUTS, {INPUT: part}) for part in parts)
        return _joined(dict(zip(OUTPUTS, answer, strict=True)) for answer in answers)

    return run


def open_openvino(file: Path) -> Engine:
    core = import_extra("openvino", "openvino").Core()
    # A mapped file that is overwritten would crash the server.
    core.set_property({"ENABLE_MMAP": False})
    # Some processors would default to half precision, and other programs may want the same cores.
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False})
    model = core.read_model(file)
    model.reshape([1, *model.input().partial_shape.get_min_shape()[1:]])

    @cache
    def compiled(aim: str) -> Any:
        return core.compile_model(model, "CPU", {"PERFORMANCE_HINT": aim})

    def run(pixels: np.ndarray) -> Outputs:
        """All cores share a lone image. In a batch each takes its own, which stays in its cache."""
        network = compiled("LATENCY" if len(pixels) == 1 else "THROUGHPUT")
        requests = [network.create_infer_request() for _ in pixels]
        for request, image in zip(requests, pixels, strict=True):
            request.start_async(image[None])
        for request in requests:
            request.wait()
        return _joined(request.results for request in requests)

    return run


def open_litert(file: Path) -> Engine:
    litert = import_extra("ai_edge_litert.interpreter", "litert")
    threads = min(os.cpu_count() or 1, 8)
    interpreter = litert.Interpreter(model_content=file.read_bytes(), num_threads=threads)
    signature, one_at_a_time = interpreter.get_signature_runner(), threading.Lock()

    def run(pixels: np.ndarray) -> Outputs:
        with one_at_a_time:
            return _joined(signature(**{INPUT: image[None]}) for image in pixels)

    return run


ENGINES = {"onnx": open_onnx, "openvino": open_openvino, "litert": open_litert}
