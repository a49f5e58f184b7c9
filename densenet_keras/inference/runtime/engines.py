"""For each portable format, the few calls that take pixels to probabilities and features."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np

from densenet_keras.inference.runtime.extras import import_extra

INPUT = "pixels"
OUTPUTS = ("probabilities", "features")

Outputs: TypeAlias = dict[str, np.ndarray]
# Takes uint8 [N, H, W, 3] at the model's size, from any thread.
Engine: TypeAlias = Callable[[np.ndarray], Outputs]


def _image_by_image(run: Callable[[np.ndarray], Outputs], pixels: np.ndarray) -> Outputs:
    rows = [run(image[None]) for image in pixels]
    return {name: np.concatenate([row[name] for row in rows]) for name in OUTPUTS}


def open_onnx(file: Path) -> Engine:
    onnxruntime = import_extra("onnxruntime", "onnx")
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    return lambda pixels: dict(zip(OUTPUTS, session.run(OUTPUTS, {INPUT: pixels}), strict=True))


def open_openvino(file: Path) -> Engine:
    core = import_extra("openvino", "openvino").Core()
    compiled = core.compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    def run(pixels: np.ndarray) -> Outputs:
        outputs = compiled.create_infer_request().infer(pixels)
        return {name: outputs[name] for name in OUTPUTS}

    return run


def open_litert(file: Path) -> Engine:
    litert = import_extra("ai_edge_litert.interpreter", "litert")
    interpreter = litert.Interpreter(model_content=file.read_bytes(), num_threads=os.cpu_count())
    signature, turn = interpreter.get_signature_runner(), threading.Lock()

    def run(pixels: np.ndarray) -> Outputs:
        with turn:
            return _image_by_image(lambda image: signature(**{INPUT: image}), pixels)

    return run


ENGINES = {"onnx": open_onnx, "openvino": open_openvino, "litert": open_litert}
