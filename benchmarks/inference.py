"""Inference from decoded pixels, at batch 1 and 16, with accuracy beside the time.

    python benchmarks/inference.py MODEL DATA [EXPORT...] [--only NAME...] [--keep DIR]

MODEL is a pretrained DenseNet-121, or a run folder of one, which adds `--int8 --adaptive`. DATA
calibrates int8. Its test split is scored if the model knows its classes; otherwise the images that
calibration left are compared with the first row's answers. Each EXPORT is timed too.

The contestants take turns, a batch at a time, and the median counts. Where the processor has
bfloat16, each one that can use it also runs in it. The peers run ImageNet's DenseNet-121, and
`dinov2` is DINOv2-small in PyTorch. All but Keras need their own environment (peers/README.md).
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
from processes import HERE, PEER_PYTHON, processor

import densenet_keras as dk
from densenet_keras.exporting.fitting_images import batches_of, int8_images
from densenet_keras.exporting.formats import FORMATS
from densenet_keras.models import open_classifier
from densenet_keras.models.anatomy import weighted_layers
from densenet_keras.models.keras_applications import _their_name
from densenet_keras.processor import has_bfloat16

BATCH, SINGLES_A_ROUND = 16, 4
PEERS = ["keras", "keras-without-onednn", "timm", "dinov2", "openvino", "onnxruntime"]
ENDINGS = ("", "-int8", "-int8-adaptive")
OURS = ["ours-savedmodel", *(f"ours-{name}{end}" for end in ENDINGS for name in FORMATS)]
USUAL = ["ours-savedmodel", "ours-openvino", "ours-openvino-int8"]
WITH_BFLOAT16 = {"keras", "timm", "dinov2", "openvino", "ours-savedmodel", "ours-openvino"}


def save_keras_applications(weights, folder):
    theirs = keras.applications.DenseNet121(weights=None)
    for layer in weighted_layers(dk.load_model(weights)):
        twin = layer.name if layer.name == "predictions" else _their_name(layer.name)
        theirs.get_layer(twin).set_weights(layer.get_weights())
    theirs.export(folder, verbose=False)


def save_ours(contestant, classifier, data, folder):
    _, format, *options = contestant.split("-")
    if format == "savedmodel":  # Without a crop, it takes the prepared pixels as they are.
        spec = classifier.spec
        classifier = replace(classifier, spec=replace(spec, image=replace(spec.image, crop=None)))
    data = data if options else None
    dk.export(classifier, folder, format=format, data=data, **dict.fromkeys(options, True))


def prepare(contestant, classifier, data, folder):
    """The runner's KIND and MODEL. Files that `folder` already holds are used again."""
    kind = "export" if contestant in OURS else contestant.partition("-")[0]
    weights = str(classifier.origin) if classifier.origin.kind == "name" else "densenet121.tv_in1k"
    if kind in ("timm", "dinov2"):
        return kind, weights
    path = folder / {"export": contestant, "keras": "keras"}.get(kind, "timm.onnx")
    if not path.exists():
        if kind == "keras":
            save_keras_applications(weights, path)
        elif kind == "export":
            save_ours(contestant, classifier, data, path)
        else:
            subprocess.run([PEER_PYTHON, HERE / "peers/timm_network.py", weights, path], check=True)
    return kind, path


def images_to_score(classifier, data, most):
    """The pixels, and their classes if the model knows them."""
    spec, images = classifier.spec, int8_images(classifier, data)
    split = dk.load_dataset(data).unlearned().split if images.labelled else images.judging
    if len(split) < BATCH or spec.labels.multi_label:
        raise SystemExit(f"Give a model that picks one class, and {BATCH} or more test images.")
    split = split.subset(np.random.default_rng(0).permutation(len(split))[:most])
    truth = split.labels_by(spec.labels.names) if images.labelled else None
    return np.concatenate(list(batches_of(split, spec.image))), truth


def start(name, kind, model, pixels_file):
    python = PEER_PYTHON if kind in ("timm", "dinov2") else sys.executable
    precision = "bfloat16" if name.endswith("bfloat16") else "float32"
    onednn = str(int(name != "keras-without-onednn"))
    return subprocess.Popen(
        [python, HERE / "inference_runner.py", kind, model, precision, pixels_file],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": onednn, "TF_CPP_MIN_LOG_LEVEL": "3"},
    )


def ask(runner, first, count, batch):
    time.sleep(0.1)  # The last contestant's threads spin for a while.
    print(first, first + count, batch, file=runner.stdin, flush=True)
    return json.loads(runner.stdout.readline())


def race(runners, scored, images, rounds):
    """For each: ms an image at batch 1 and 16, and for the `scored`, every image's best class."""
    times = {name: {1: [], BATCH: []} for name in runners}
    answers = {name: np.zeros(images, int) for name in runners}
    starts = [min(at, images - BATCH) for at in range(0, images, BATCH)]
    for turn in range(max(1 + rounds, len(starts))):
        first = starts[turn % len(starts)]
        for name in runners if turn <= rounds else scored:
            # Under oneDNN, the keras.applications SavedModel takes minutes for a single image.
            takes_singles = turn <= rounds and name not in ("keras", "keras-bfloat16")
            for batch, count in [(1, SINGLES_A_ROUND)] * takes_singles + [(BATCH, BATCH)]:
                reply = ask(runners[name], first, count, batch)
                times[name][batch].append(1000 * reply["seconds"] / count)
            answers[name][first : first + BATCH] = reply["best"]
    # The first turn warms up.
    speeds = {n: [median(t[1:] or [np.nan]) for t in times[n].values()] for n in runners}
    return speeds, {name: answers[name] for name in scored}


def report(speeds, answers, truth):
    reference, their_best = next(iter(answers.items()), ("nothing", ()))
    print(f"{processor()}. {len(their_best)} images; agreement is with {reference}.")
    print(f"{'':<30}ms at 1  ms at 16  accuracy  agreement")
    for name, (at_1, at_16) in speeds.items():
        best = answers.get(name)
        accuracy = "-" if truth is None or best is None else f"{np.mean(best == truth):.1%}"
        agreement = "-" if best is None else f"{np.mean(best == their_best):.1%}"
        single = "-" if np.isnan(at_1) else f"{at_1:.1f}"
        print(f"{name:<30}{single:>7} {at_16:9.1f} {accuracy:>9} {agreement:>10}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("exports", nargs="*")
    parser.add_argument("--only", nargs="+", choices=[*PEERS, *OURS])
    parser.add_argument("--keep", type=Path, help="a folder for this model's files, to reuse them")
    parser.add_argument("--rounds", type=int, default=3, help="0 only writes the files")
    parser.add_argument("--images", type=int, default=128, help="the most to score")
    arguments = parser.parse_args()
    classifier = open_classifier(arguments.model)
    is_run = classifier.origin.kind != "name"
    peers = PEERS[: -1 if PEER_PYTHON.exists() else 2]
    names = arguments.only or [*USUAL, *["ours-openvino-int8-adaptive"] * is_run, *peers]

    with TemporaryDirectory() as scratch, ExitStack() as running:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        models = {}
        for name in names:
            models[name] = prepare(name, classifier, arguments.data, folder)
            if name in WITH_BFLOAT16 and has_bfloat16():
                models[f"{name}-bfloat16"] = models[name]
        models |= {export: ("export", export) for export in arguments.exports}
        if not arguments.rounds:
            return
        pixels, truth = images_to_score(classifier, arguments.data, arguments.images)
        np.save(pixels_file := Path(scratch, "pixels.npy"), pixels)
        runners = {n: running.enter_context(start(n, *m, pixels_file)) for n, m in models.items()}
        # A peer's answers can be compared only if it has the same weights.
        scored = [
            name
            for name, (kind, _) in models.items()
            if kind == "export" or not (is_run or kind == "dinov2")
        ]
        report(*race(runners, scored, len(pixels), arguments.rounds), truth)


if __name__ == "__main__":
    main()
