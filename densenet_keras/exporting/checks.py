"""Comparing a faster form's answers with the Keras model's, before it is published."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import numpy as np
import tensorflow as tf

from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.exporting.samples import sample_pixels
from densenet_keras.inference.routing import Router
from densenet_keras.models import Classifier


@contextmanager
def true_float32() -> Iterator[None]:
    """Compute on the processor, so that an export is the same wherever it is made.

    Recent GPUs round float32 products to TF32's 10 bits, which is several times what the checks
    allow. That is turned off too, for any layer that insists on a GPU.
    """
    was_on = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        with tf.device("/CPU:0"):
            yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_on)


def check_every_exit(router: Router, classifier: Classifier) -> None:
    pixels = sample_pixels(classifier.spec.image)
    wanted = classifier.probabilities_at_exits(pixels)[[n - 1 for n in router.exits] or [-1]]
    scores = np.stack([outputs["probabilities"] for outputs in router.at_every_exit(pixels)])
    require_close(scores, wanted, "it")


def require_close(scores: np.ndarray, wanted: np.ndarray, subject: str) -> None:
    if not np.isfinite(wanted).all():
        raise InputError(
            "The model's outputs are not finite numbers, so nothing was exported. "
            "Train it again with a lower learning rate."
        )
    error = np.abs(scores - wanted)
    # Among a thousand classes, almost any answer would be within 0.01.
    if not (error <= 1e-4 + 0.01 * np.abs(wanted)).all():
        refuse(f"{subject} differs from the Keras model by {error.max():.3g}")


def refuse(reason: str) -> NoReturn:
    raise DenseNetKerasError(
        f"The export was not published, because {reason}. If the model has layers of your own, "
        "replace them with stock Keras layers; otherwise please report this as a bug."
    )
