"""Writes one version of an export."""

import json
from os import PathLike
from pathlib import Path

import keras
import tensorflow as tf

from densenet_keras.exporting.checks import check_export
from densenet_keras.exporting.guide import write_guide
from densenet_keras.exporting.publishing import publish, staging_folder
from densenet_keras.exporting.samples import sample_inputs, write_warm_up
from densenet_keras.exporting.signatures import build_signatures
from densenet_keras.inference.folding import folded_network
from densenet_keras.inference.runtime import SPEC_FILE
from densenet_keras.models import open_model, spec_of


def export(model: keras.Model | str | PathLike[str], directory: str | PathLike[str]) -> Path:
    """Add the next version to a TF Serving model base path, and return its folder.

    `model` is a Keras model, a run folder, a `.keras` file or a pretrained name. The version
    appears whole, and only after its answers have been compared with the Keras model's.

        export("runs/photos", "models/photos")  # models/photos/1
    """
    base = Path(directory)
    with staging_folder(base) as staged:
        model = open_model(model)
        spec = spec_of(model)
        tf.saved_model.save(
            tf.Module(),
            str(staged),
            build_signatures(folded_network(model), spec),
            tf.saved_model.SaveOptions(experimental_custom_gradients=False),
        )
        (staged / SPEC_FILE).parent.mkdir()
        (staged / SPEC_FILE).write_text(json.dumps(spec.to_dict(), indent=1))
        samples = sample_inputs(spec.image)
        write_warm_up(staged, samples)
        check_export(staged, model, samples)
        write_guide(base)
        return publish(staged, base)
