"""Prediction through every interface beside timm and keras.applications, and the waits around it.

    python benchmarks/interfaces.py [--models 0 1 2] [--inputs "128 small"]

A command is timed from its start to its end. A Python call is the second with the same model.
"""

import argparse
import os
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

from photos import jpeg
from processes import CLI, HERE, PEER_PYTHON, measure, served

import densenet_keras as dk

# Nothing was tuned for the ResNet.
MODELS = [
    ("densenet121", 3, "softmax"),
    ("densenet121", 1000, "softmax"),
    ("resnet50", 14, "sigmoid"),
]
INPUTS = {"1 small": (1, 500, 375), "128 small": (128, 500, 375), "32 of 12 MP": (32, 4000, 3000)}


def seconds_of(*command):
    return measure(command, prints_json=False)["seconds"]


def second_call(call):
    call()
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def compare(network, classes, activation, folders, scratch):
    print(f"\n{network}, {classes} classes, {activation}")
    names = [f"class {number}" for number in range(classes)]
    options = {"weights": "imagenet", "classes": names, "classifier_activation": activation}
    model, saved, export = dk.create_model(network, **options), scratch / "m.keras", scratch / "m"
    model.save(saved)
    print(f"export {seconds_of(*CLI, 'export', saved, '--out', export):.1f} s", end=", ")

    started = time.perf_counter()
    with served(export) as urls:
        print(f"server start {time.perf_counter() - started:.1f} s")
        for title, folder in folders.items():
            peer = [HERE / "peers/predict.py", network, classes, folder]
            peers = {
                "timm": measure([PEER_PYTHON, peer[0], "timm", *peer[1:]]),
                "keras": measure(
                    [sys.executable, peer[0], "keras", *peer[1:]], TF_ENABLE_ONEDNN_OPTS="0"
                ),
            }
            commands = {"keras file": saved, "export": export, **urls}
            show(
                f"{title}, command",
                {name: seconds_of(*CLI, "predict", m, folder) for name, m in commands.items()},
                {name: run["seconds"] - run["again"] for name, run in peers.items()},
            )
            calls = {"model": model} | {name: dk.Client(url) for name, url in urls.items()}
            show(
                f"{title}, Python",
                {n: second_call(partial(dk.predict, m, folder)) for n, m in calls.items()},
                {name: run["again"] for name, run in peers.items()},
            )


def show(title, ours, peers):
    best = min(peers.values())
    cells = [f"{name} {seconds:.2f} s ({best / seconds:.1f}x)" for name, seconds in ours.items()]
    cells += [f"{name} {seconds:.2f} s" for name, seconds in peers.items()]
    print(f"{title}: {', '.join(cells)}", flush=True)


def main(scratch, models, inputs):
    waits = {"--help": [*CLI, "--help"], "import": [sys.executable, "-c", "import densenet_keras"]}
    for name, command in waits.items():
        print(f"{name}: {min(seconds_of(*command) for _ in range(5)):.2f} s")
    folders = {title: scratch / title for title in inputs}
    for title in inputs:
        count, *size = INPUTS[title]
        folders[title].mkdir()
        photo = jpeg(*size)
        for number in range(count):
            (folders[title] / f"{number}.jpg").write_bytes(photo)
    for number in models:
        with TemporaryDirectory(dir=scratch) as own:
            compare(*MODELS[number], folders, Path(own))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, nargs="+", default=range(len(MODELS)))
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    with TemporaryDirectory() as scratch:
        main(Path(scratch), **vars(parser.parse_args()))
