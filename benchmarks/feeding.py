"""How fast training can feed a network that does nothing, and what a head costs at many classes.

    python benchmarks/feeding.py FOLDER [--augment crop,colour] [--classes 10000]

FOLDER holds class folders. Run it under `taskset` to see the rate grow with the cores.
"""

import argparse
import resource
import time

import numpy as np
from processes import processor

import densenet_keras as dk
from densenet_keras.prefetching import CORES
from densenet_keras.runs.options import Plan
from densenet_keras.spec import LabelSpec
from densenet_keras.task import Task
from densenet_keras.training import logistic
from densenet_keras.training.augmentation import Augmentation
from densenet_keras.training.devices import Devices
from densenet_keras.training.inputs import Batches, Images, Inputs, Targets

BATCH_SIZE, BATCHES = 128, 30


def feed(folder: str, names: list[str]) -> float:
    train = dk.load_dataset(folder).prepare(224).train
    images, augmentation = Images([train]), Augmentation(names, (224, 224), np.zeros(3))

    def augment(row: int, random: np.random.Generator) -> np.ndarray:
        return augmentation(images.pixels(np.array([row]))[0], random)

    targets = Targets(np.arange(len(train)), train.labels, np.ones(len(train), np.float32))
    inputs, task = Inputs(images.pixels, augment), Task.of(LabelSpec(tuple(train.class_names)))
    plan, devices = Plan("feeding", 1, BATCH_SIZE, 0.0), Devices(dk.get_strategy())
    started = time.perf_counter()
    for _ in Batches(inputs, targets, task, plan, devices, seed=0).augmented(0, BATCHES):
        pass
    return BATCHES * BATCH_SIZE / (time.perf_counter() - started)


def solve_head(classes: int, width: int, iterations: int) -> float:
    """The peak memory in GB. It stops growing once the solver's history is full."""
    logistic._MOST_ITERATIONS = iterations
    truth = np.arange(10 * classes) % classes
    features = np.random.default_rng(0).standard_normal((len(truth), width), np.float32)
    logistic.TIGHT.fit(Task.of(LabelSpec(tuple(map(str, range(classes))))), features, truth)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--augment", default="crop,colour")
    parser.add_argument("--classes", type=int)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--iterations", type=int, default=8)
    arguments = parser.parse_args()
    print(processor())
    if arguments.folder:
        rate = feed(arguments.folder, arguments.augment.split(","))
        print(f"{rate:,.0f} images a second on {CORES} cores, with {arguments.augment}")
    if arguments.classes:
        peak = solve_head(arguments.classes, arguments.width, arguments.iterations)
        print(f"A head for {arguments.classes:,} classes of 10 images peaks at {peak:.2f} GB")


if __name__ == "__main__":
    main()
