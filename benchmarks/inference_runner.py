"""One contestant of inference.py, in a process of its own.

Usage: inference_runner.py KIND MODEL PIXELS. Each line of input, "START STOP BATCH", is answered
with the seconds that those images took, and the best class of each with its score.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np


def best_of(network):
    def run(pixels):
        probabilities = np.asarray(network(pixels))
        return probabilities.argmax(1).tolist(), probabilities.max(1).tolist()

    return run


def timm(name):
    import torch
    from peers.timm_network import Network

    network = torch.inference_mode()(Network(name).forward)
    return best_of(lambda pixels: network(torch.from_numpy(pixels))[0])


def keras_applications(folder):
    import tensorflow as tf
    from keras.applications.densenet import preprocess_input

    saved = tf.saved_model.load(folder)
    return best_of(lambda pixels: saved.serve(preprocess_input(pixels.astype(np.float32))))


def stock_runtime(format, file):
    """Run with the settings that our own files get."""
    from densenet_keras.inference.runtime.engines import ENGINES

    engine = ENGINES[format](Path(file))
    return best_of(lambda pixels: engine(pixels)["probabilities"])


def export(folder):
    from densenet_keras.inference.runtime import PortableRuntime, open_runtime

    runtime = open_runtime(folder)
    if isinstance(runtime, PortableRuntime):
        return best_of(lambda pixels: runtime.from_pixels(pixels)["probabilities"])
    index_of = {name.encode(): index for index, name in enumerate(runtime.spec.labels.names)}

    def run(pixels):
        ranking = runtime.run("pixels", {"images": pixels})
        return [index_of[row[0]] for row in ranking["classes"]], ranking["scores"][:, 0].tolist()

    return run


def main(kind, model, pixels_file):
    openers = {"timm": timm, "keras": keras_applications, "export": export}
    network = openers[kind](model) if kind in openers else stock_runtime(kind, model)
    pixels = np.load(pixels_file)
    for line in sys.stdin:
        start, stop, batch = map(int, line.split())
        started = time.perf_counter()
        answers = [network(pixels[at : at + batch]) for at in range(start, stop, batch)]
        seconds = time.perf_counter() - started
        best, scores = (np.concatenate(part).tolist() for part in zip(*answers, strict=True))
        print(json.dumps({"seconds": seconds, "best": best, "scores": scores}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
