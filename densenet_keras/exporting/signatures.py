"""The entry points of an export. All call one network, so each weight is stored once."""

from typing import Any

import tensorflow as tf

from densenet_keras.images.graph import decode_images, fit_images
from densenet_keras.inference.routing import Arrays, Router, facts_in
from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, IMAGE_FEATURE
from densenet_keras.spec import ModelSpec


def build_signatures(network: Router, spec: ModelSpec) -> dict[str, Any]:
    """The five signatures, by name.

    Every output has a row for each image, as TF Serving's batching and row format require.
    """
    labels = spec.labels

    def from_files(image_bytes: tf.Tensor) -> Arrays:
        return network(decode_images(image_bytes, spec.image))

    def ranked(outputs: Arrays) -> Arrays:
        scores, best = tf.math.top_k(outputs["probabilities"], labels.default_top)
        ranking = {"classes": tf.gather(tf.constant(labels.names), best), "scores": scores}
        if labels.multi_label:
            thresholds = tf.constant(labels.thresholds, tf.float32)
            ranking["selected"] = scores >= tf.gather(thresholds, best)
        return ranking | facts_in(outputs)

    def default(image_bytes: tf.Tensor) -> Arrays:
        return ranked(from_files(image_bytes))

    def probabilities(image_bytes: tf.Tensor) -> Arrays:
        outputs = from_files(image_bytes)
        values = outputs["probabilities"]
        rows = {"classes": tf.constant([labels.names])}
        if labels.multi_label:
            rows["thresholds"] = tf.constant([labels.thresholds], tf.float32)
        repeats = [tf.shape(values)[0], 1]
        tiled = {key: tf.tile(row, repeats) for key, row in rows.items()}
        return {"probabilities": values} | tiled | facts_in(outputs)

    def pixels(images: tf.Tensor) -> Arrays:
        return ranked(network(fit_images(images, spec.image)))

    def features(image_bytes: tf.Tensor) -> Arrays:
        return {"features": network(decode_images(image_bytes, spec.image), True)["features"]}

    def classify(inputs: tf.Tensor) -> Arrays:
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
