"""Inference from decoded pixels, at batch 1 and 16, with accuracy beside the time.

    python benchmarks/inference.py MODEL DATA [EXPORT...] [--only NAME...] [--keep DIR]

MODEL is a pretrained DenseNet-121, which the peers run too, or a run folder. DATA calibrates int8.
Its test split is scored if the model knows its classes; otherwise the images that calibration
left are compared with the first row's answers. Each EXPORT is timed too, on the same pixels.

The contestants take turns, a batch at a time, and the median counts. `onnxruntime` and `openvino`
run timm's own ONNX file. These three need the peers' environment (see peers/README.md).
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import keras
import numpy as np
from processes import HERE, PEER_PYTHON

import densenet_keras as dk
from densenet_keras.exporting.formats import FORMATS
from densenet_keras.exporting.formats.int8_images import choose_images, readable
from densenet_keras.models import open_model, spec_of, update_spec
from densenet_keras.models.anatomy import weighted_layers
from densenet_keras.models.keras_applications import _their_name

BATCH, SINGLES_A_ROUND = 16, 4
PEERS = {"keras": "keras", "timm": "timm", "onnxruntime": "onnx", "openvino": "openvino"}
OURS = ["ours-savedmodel", *(f"ours-{name}{end}" for end in ("", "-int8") for name in FORMATS)]


def save_keras_applications(name, folder):
    theirs = keras.applications.DenseNet121(weights=None)
    for layer in weighted_layers(open_model(name)):
        twin = layer.name if layer.name == "predictions" else _their_name(layer.name)
        theirs.get_layer(twin).set_weights(layer.get_weights())
    theirs.export(folder, verbose=False)


def save_ours(contestant, source, data, folder):
    _, format, *int8 = contestant.split("-")
    if format == "savedmodel":  # Without a crop, it takes the prepared pixels as they are.
        source = open_model(source)
        update_spec(source, image=replace(spec_of(source).image, crop=None))
    dk.export(source, folder, format=format, int8=bool(int8), data=data if int8 else None)


def prepare(contestant, source, data, folder):
    """The runner's KIND and MODEL. Files that `folder` already holds are used again."""
    kind = PEERS.get(contestant, "export")
    path = folder / ("timm.onnx" if kind in FORMATS else contestant)
    if kind == "timm":
        return kind, source
    if not path.exists():
        if kind == "keras":
            save_keras_applications(source, path)
        elif kind == "export":
            save_ours(contestant, source, data, path)
        else:
            subprocess.run([PEER_PYTHON, HERE / "peers/timm_network.py", source, path], check=True)
    return kind, path


def images_to_score(source, data):
    """The pixels, and their classes if the model knows them."""
    spec = spec_of(open_model(source))
    images = choose_images(source, data, spec.labels)
    examples = dk.load_dataset(data).test.examples if images.labelled else images.judging
    if not examples or spec.labels.multi_label:
        raise SystemExit("Give a model that picks one class, and data with a test split.")
    examples, pixels = zip(*readable(examples, spec.image), strict=True)
    truth = [spec.labels.names.index(e.labels[0]) for e in examples] if images.labelled else None
    return np.stack(pixels), truth


def start(kind, model, pixels_file):
    python = PEER_PYTHON if kind == "timm" else sys.executable
    # Under oneDNN, the keras.applications SavedModel takes minutes for a single image.
    settings = {"TF_ENABLE_ONEDNN_OPTS": str(int(kind != "keras")), "TF_CPP_MIN_LOG_LEVEL": "3"}
    return subprocess.Popen(
        [python, HERE / "inference_runner.py", kind, model, pixels_file],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | settings,
    )


def ask(runner, first, count, batch):
    time.sleep(0.1)  # The last contestant's threads spin for a while.
    print(first, first + count, batch, file=runner.stdin, flush=True)
    return json.loads(runner.stdout.readline())


def race(runners, images, rounds):
    """For each: ms an image at batch 1 and 16, and every image's best class and its score."""
    times = {name: {1: [], BATCH: []} for name in runners}
    answers = {name: np.zeros((2, images)) for name in runners}
    starts = [min(at, images - BATCH) for at in range(0, images, BATCH)]
    for turn in range(1 + max(rounds, len(starts))):
        first = starts[turn % len(starts)]
        for name, runner in runners.items():
            for batch, count in ((1, SINGLES_A_ROUND), (BATCH, BATCH)):
                reply = ask(runner, first, count, batch)
                times[name][batch].append(1000 * reply["seconds"] / count)
            answers[name][:, first : first + BATCH] = reply["best"], reply["scores"]
    # The first turn warms up.
    return {n: (*(median(t[1:]) for t in times[n].values()), *answers[n]) for n in runners}


def report(results, truth):
    reference, (slow_1, slow_16, their_best, their_scores) = next(iter(results.items()))
    print(f"{len(their_best)} images. Speed, agreement and scores are against {reference}.")
    print(f"{'':<24}ms at 1  speed  ms at 16  speed  accuracy  agreement  top score differs by")
    for name, (at_1, at_16, best, scores) in results.items():
        accuracy = "-" if truth is None else f"{np.mean(best == truth):.1%}"
        print(
            f"{name:<24}{at_1:7.1f} {slow_1 / at_1:6.2f} {at_16:9.1f} {slow_16 / at_16:6.2f} "
            f"{accuracy:>9} {np.mean(best == their_best):10.1%}  "
            f"{np.abs(scores - their_scores).max():.1g} at most"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("exports", nargs="*")
    parser.add_argument("--only", nargs="+", choices=[*PEERS, *OURS])
    parser.add_argument("--keep", type=Path, help="a folder for this model's files, to reuse them")
    parser.add_argument("--rounds", type=int, default=5, help="0 only writes the files")
    arguments = parser.parse_args()
    peers = list(PEERS) if PEER_PYTHON.exists() else ["keras"]
    names = arguments.only or (peers if arguments.model.startswith("densenet121.") else []) + OURS

    with TemporaryDirectory() as scratch, ExitStack() as running:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        models = {name: prepare(name, arguments.model, arguments.data, folder) for name in names}
        models |= {export: ("export", export) for export in arguments.exports}
        if not arguments.rounds:
            return
        pixels, truth = images_to_score(arguments.model, arguments.data)
        if len(pixels) < BATCH:
            raise SystemExit(f"{arguments.data} leaves fewer than {BATCH} images to score.")
        np.save(pixels_file := Path(scratch, "pixels.npy"), pixels)
        runners = {n: running.enter_context(start(*m, pixels_file)) for n, m in models.items()}
        report(race(runners, len(pixels), arguments.rounds), truth)


if __name__ == "__main__":
    main()
