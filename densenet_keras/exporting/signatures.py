"""The entry points of an export. All call one network, so each weight is stored once."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from densenet_keras.images.graph import decode_images, fit_images
from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, IMAGE_FEATURE
from densenet_keras.spec import ModelSpec

Tensors = Mapping[str, tf.Tensor]


def build_signatures(
    network: Callable[[tf.Tensor], Tensors],
    embed: Callable[[tf.Tensor], tf.Tensor],
    spec: ModelSpec,
) -> dict[str, Any]:
    """Signatures around `network`, which maps pixels to `probabilities` and perhaps an `exit`.

    Every output has a row for each image, as TF Serving's batching and row format require.
    """
    labels = spec.labels

    def from_files(image_bytes: tf.Tensor) -> Tensors:
        return network(decode_images(image_bytes, spec.image))

    def ranked(outputs: Tensors) -> Tensors:
        scores, best = tf.math.top_k(outputs["probabilities"], labels.default_top)
        ranking = {"classes": tf.gather(tf.constant(labels.names), best), "scores": scores}
        if labels.multi_label:
            thresholds = tf.constant(labels.thresholds, tf.float32)
            ranking["selected"] = scores >= tf.gather(thresholds, best)
        return ranking | _exit_in(outputs)

    def default(image_bytes: tf.Tensor) -> Tensors:
        return ranked(from_files(image_bytes))

    def probabilities(image_bytes: tf.Tensor) -> Tensors:
        outputs = from_files(image_bytes)
        values = outputs["probabilities"]
        rows = {"classes": tf.constant([labels.names])}
        if labels.multi_label:
            rows["thresholds"] = tf.constant([labels.thresholds], tf.float32)
        repeats = [tf.shape(values)[0], 1]
        tiled = {key: tf.tile(row, repeats) for key, row in rows.items()}
        return {"probabilities": values} | tiled | _exit_in(outputs)

    def pixels(images: tf.Tensor) -> Tensors:
        return ranked(network(fit_images(images, spec.image)))

    def features(image_bytes: tf.Tensor) -> Tensors:
        return {"features": embed(decode_images(image_bytes, spec.image))}

    def classify(inputs: tf.Tensor) -> Tensors:
        parsed = tf.io.parse_example(inputs, {IMAGE_FEATURE: tf.io.FixedLenFeature([], tf.string)})
        ranking = default(parsed[IMAGE_FEATURE])
        # The Classify call refuses a third output.
        return {"classes": ranking["classes"], "scores": ranking["scores"]}

    files = tf.TensorSpec([None], tf.string, "image_bytes")
    return {
        name: tf.function(function, autograph=False).get_concrete_function(given)
        for name, function, given in [
            (DEFAULT_SIGNATURE, default, files),
            ("probabilities", probabilities, files),
            ("pixels", pixels, tf.TensorSpec([None, None, None, 3], tf.uint8, "images")),
            ("features", features, files),
            ("classify", classify, tf.TensorSpec([None], tf.string, "inputs")),
        ]
    }


def _exit_in(outputs: Tensors) -> dict[str, tf.Tensor]:
    return {"exit": outputs["exit"]} if "exit" in outputs else {}
