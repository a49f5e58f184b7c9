"""Accuracy against multiply-adds and against time, for models that stop early.

    python benchmarks/early_exit.py adaptive RUN...
    python benchmarks/early_exit.py msdnet MSDNET_RUN DENSENET_RUN --figure exits.svg

Each RUN is a folder that `train` wrote, on data with a test split. Every form is exported, and
timed on the test files, in turns: as a SavedModel, or with `--int8` in OpenVINO. `--keep DIR` keeps
the exports there, and uses them again. inference.py times `--int8 --adaptive` beside the peers.
"""

import argparse
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

import numpy as np
from processes import processor

import densenet_keras as dk
from densenet_keras.inference.runtime import open_runtime
from densenet_keras.locations import locate
from densenet_keras.runs import dataset_for


def export_forms(run, folder, budgets, int8):
    """Export the run at each exit and each budget. `costs.json` gives each form's exits' costs."""
    model, costs = dk.load_model(run), {}
    for number in range(1, len(model.outputs) + 1):
        name = f"exit {number}" if len(model.outputs) > 1 else "plain"
        dk.export(run, folder / name, exit=number, int8=int8)
        costs[name] = [dk.multiply_adds(dk.at_exit(model, number))]
    cascade = dk.adaptive(run) if budgets else None
    for budget in budgets:
        name = f"budget {budget}" if budget else "adaptive"
        dk.export(cascade.with_budget(budget), folder / name, int8=int8)
        costs[name] = cascade.costs
    (folder / "costs.json").write_text(json.dumps(costs))


def measure(forms, test, batch, most):
    """Each form's accuracy, mean multiply-adds and milliseconds an image."""
    order = np.random.default_rng(0).permutation(len(test))[:most]
    files = np.array([Path(test.source(row)).read_bytes() for row in order], object)
    truth = np.array([test.examples[row].labels[0].encode() for row in order], object)
    runtimes = {name: open_runtime(folder) for name, (folder, _) in forms.items()}
    totals = {name: np.zeros(3) for name in forms}
    for runtime in runtimes.values():  # oneDNN prepares each batch size when it first meets it.
        for start in range(0, min(6 * batch, len(files)), batch):
            runtime.run("serving_default", {"image_bytes": files[start : start + batch]})
    for start in range(0, len(files), batch):
        rows = slice(start, start + batch)
        for name, runtime in runtimes.items():
            started = time.perf_counter()
            outputs = runtime.run("serving_default", {"image_bytes": files[rows]})
            milliseconds = 1000 * (time.perf_counter() - started)
            exits = outputs.get("exit", np.ones(len(files[rows]), int))
            right = np.sum(outputs["classes"][:, 0] == truth[rows])
            totals[name] += right, np.take(forms[name][1], exits - 1).sum(), milliseconds
    results = {name: total / len(files) for name, total in totals.items()}
    print(f"\n{len(files):,} test images, batch {batch}")
    for name, (accuracy, cost, milliseconds) in results.items():
        print(f"{name:36} {accuracy:7.2%} {cost / 1e6:8.1f} M multiply-adds {milliseconds:7.3f} ms")
    return results


def forms_of(run, root, budgets, int8=False):
    folder = root / (run.name + "-int8" * int8)
    if not (folder / "costs.json").exists():
        export_forms(run, folder, budgets, int8)
    costs = json.loads((folder / "costs.json").read_text())
    return {f"{run.name}, {name}": (folder / name, cost) for name, cost in costs.items()}


def test_split_of(run):
    return dataset_for(locate(run), None).test


def draw(results, path):
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, panels = pyplot.subplots(1, 2, figsize=(8, 3), layout="constrained", sharey=True)
    kinds = {"exit": "MSDNet, at one exit", "budget": "MSDNet, budgeted", "plain": "DenseNet"}
    for kind, label in kinds.items():
        points = np.array([row for name, row in results.items() if f", {kind}" in name])
        panels[0].plot(points[:, 1] / 1e6, 100 * points[:, 0], "o-", label=label)
        panels[1].plot(points[:, 2], 100 * points[:, 0], "o-")
    panels[0].set(xlabel="million multiply-adds an image", ylabel="test accuracy, %")
    panels[1].set(xlabel="milliseconds an image")
    panels[0].legend()
    figure.savefig(path, metadata={"Date": None})


def main(root, arguments):
    most = arguments.images
    print(processor())
    if arguments.kind == "msdnet":
        msdnet, densenet = arguments.runs
        forms = forms_of(msdnet, root, (0.5, 0.65, 0.8, None)) | forms_of(densenet, root, ())
        draw(measure(forms, test_split_of(msdnet), 256, most), arguments.figure)
        return
    for run in arguments.runs:
        plain, adaptive = measure(
            forms_of(run, root, (None,), arguments.int8), test_split_of(run), 16, most
        ).values()
        print(f"{plain[2] / adaptive[2]:.2f} times the plain model's throughput")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["adaptive", "msdnet"])
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--images", type=int, default=512, help="the most test images to score")
    parser.add_argument("--int8", action="store_true")
    parser.add_argument("--figure", type=Path, default=Path("exits.svg"))
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(arguments.keep or Path(scratch), arguments)
