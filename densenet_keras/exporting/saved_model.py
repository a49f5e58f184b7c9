"""Writes the SavedModel of one version."""

from pathlib import Path

import keras
import tensorflow as tf

from densenet_keras.exporting.checks import check_export
from densenet_keras.exporting.samples import sample_inputs, write_warm_up
from densenet_keras.exporting.signatures import build_signatures
from densenet_keras.inference.early_exit import Cascade
from densenet_keras.inference.folding import folded_network
from densenet_keras.models import spec_of


def write_saved_model(folder: Path, model: keras.Model, cascade: Cascade | None) -> None:
    spec = spec_of(model)
    if cascade:
        signatures = build_signatures(cascade.router, cascade.router.features, spec)
    else:
        network = folded_network(model)
        signatures = build_signatures(network, lambda pixels: network(pixels)["features"], spec)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(tf.Module(), str(folder), signatures, options)
    samples = sample_inputs(spec.image)
    write_warm_up(folder, samples)
    check_export(folder, model, samples)
