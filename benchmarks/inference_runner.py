"""One contestant of inference.py, in a process of its own.

Usage: inference_runner.py KIND MODEL PRECISION PIXELS. Each line of input, "START STOP BATCH", is
answered with the seconds that those images took, and the best class of each.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np


def in_torch(network, precision):
    import torch

    def run(pixels):
        half = torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16")
        with torch.inference_mode(), half:
            return network(torch.from_numpy(pixels)).argmax(1).numpy()

    return run


def timm(name, precision):
    from peers.timm_network import Network

    network = Network(name, bfloat16=precision == "bfloat16")
    return in_torch(lambda pixels: network(pixels)[0], precision)


def dinov2(_, precision):
    """With no head, which would cost next to nothing."""
    from transformers import AutoModel

    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()
    return in_torch(lambda x: model(x.permute(0, 3, 1, 2) / 64 - 2).pooler_output, precision)


def keras_applications(folder, precision):
    import tensorflow as tf
    from keras.applications.densenet import preprocess_input

    half = {"auto_mixed_precision_onednn_bfloat16": precision == "bfloat16"}
    tf.config.optimizer.set_experimental_options(half)
    saved = tf.saved_model.load(folder)
    return lambda pixels: np.argmax(saved.serve(preprocess_input(pixels.astype(np.float32))), 1)


def stock_runtime(format, file, precision):
    """Run with the settings that our own files get. OpenVINO's default is bfloat16 if it can."""
    from densenet_keras.inference.runtime.engines import ENGINES

    engine = ENGINES[format](Path(file), precision)
    return lambda pixels: engine({"pixels": pixels})["probabilities"].argmax(1)


def export(folder, precision):
    from densenet_keras.inference.runtime import PortableRuntime, open_runtime

    runtime = open_runtime(folder, precision=precision)
    if isinstance(runtime, PortableRuntime):
        return lambda pixels: runtime.from_pixels(pixels)["probabilities"].argmax(1)
    index_of = {name.encode(): index for index, name in enumerate(runtime.spec.labels.names)}
    return lambda x: [index_of[row[0]] for row in runtime.run("pixels", {"images": x})["classes"]]


OPENERS = {
    "timm": timm,
    "dinov2": dinov2,
    "keras": keras_applications,
    "openvino": partial(stock_runtime, "openvino"),
    "onnxruntime": partial(stock_runtime, "onnx"),
    "export": export,
}


def main(kind, model, precision, pixels_file):
    network, pixels = OPENERS[kind](model, precision), np.load(pixels_file)
    for line in sys.stdin:
        start, stop, batch = map(int, line.split())
        started = time.perf_counter()
        best = [network(pixels[at : at + batch]) for at in range(start, stop, batch)]
        seconds = time.perf_counter() - started
        print(json.dumps({"seconds": seconds, "best": np.concatenate(best).tolist()}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
