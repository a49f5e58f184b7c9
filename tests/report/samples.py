"""Photos, models and evaluations whose right explanation is known."""

import numpy as np

from densenet_keras.evaluation import Evaluation
from densenet_keras.spec import LabelSpec


def red_in_the_top_right(height=120, width=200):
    pixels = np.random.default_rng(0).integers(60, 180, (height, width, 3), dtype=np.uint8)
    pixels[: height // 3, -width // 3 :] = (220, 40, 40)
    return pixels


def with_head_on_every_block(model, classes=3):
    import keras

    import densenet_keras as dk

    pooled = [keras.layers.GlobalAveragePooling2D()(x) for x in dk.feature_maps(model).values()]
    head = keras.layers.Dense(classes, "softmax")
    return keras.Model(model.input, head(keras.layers.Concatenate()(pooled)))


def guesses(names, multi_label=False, images=300, split="test", seed=0, **fields):
    """The evaluation of a model that is mostly right."""
    random = np.random.default_rng(seed)
    truth = random.permutation(images) % len(names)
    marks = np.eye(len(names))[truth]
    scores = np.exp(4 * marks + 2 * random.normal(size=marks.shape))
    scores /= scores.sum(axis=1, keepdims=True)
    labels = LabelSpec(tuple(names), (0.3,) * len(names) if multi_label else None)
    pixels = red_in_the_top_right()
    files = [f"photos/{names[index]}/{row}.jpg" for row, index in enumerate(truth)]
    fields = {"files": files, "source": lambda _: pixels, **fields}
    return Evaluation(labels, marks if multi_label else truth, scores, split, **fields)
