"""Small real things that many tests share."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
from PIL import Image

COLOURS = {"blue": (40, 60, 220), "green": (40, 200, 60), "red": (220, 40, 40)}
CLI = [sys.executable, "-m", "densenet_keras"]


def write_shapes(folder, per_class, seed):
    """Write a class folder for each colour: a square of it somewhere on noise."""
    random = np.random.default_rng(seed)
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for index in range(per_class):
            pixels = random.integers(60, 180, (48, 40, 3), dtype=np.uint8)
            top, left = random.integers(0, 16, 2)
            pixels[top : top + 24, left : left + 24] = colour
            Image.fromarray(pixels).save(folder / name / f"{index}.jpg")


def randomise(model, seed=0):
    """Give batch norms the uneven values of a trained network, zero and negative scales too."""
    random = np.random.default_rng(seed)
    for weight in model.weights:
        if weight.name == "gamma":
            weight.assign(random.choice([-0.7, 0, 1e-7, 0.5, 1, 1.3], weight.shape))
        elif weight.name in ("beta", "moving_mean"):
            weight.assign(random.normal(0, 0.3, weight.shape))
        elif weight.name == "moving_variance":
            weight.assign(random.uniform(0.5, 1.5, weight.shape))
    return model


def tiny_model(classes=tuple(COLOURS), seed=0, **options):
    """A real DenseNet-BC for 32 px images, with one layer in each of its three blocks."""
    import keras

    import densenet_keras as dk

    keras.utils.set_random_seed(seed)
    return randomise(dk.create_model("densenet-bc-10-8", classes=classes, **options), seed)


def pretrained_model(**options):
    """As `tiny_model`, but passing for published weights under a new head."""
    from densenet_keras.models import Classifier

    classifier = Classifier.of(tiny_model(**options))
    return classifier.store(replace(classifier.spec, weights="densenet121.tv_in1k")).network


def run_cli(*arguments, **options):
    command = [*CLI, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)
