"""Writes model.keras, in layers that Keras opens without this package."""

from pathlib import Path

import keras
import numpy as np

from densenet_keras.exporting.checks import require_close
from densenet_keras.exporting.samples import sample_pixels
from densenet_keras.inference.runtime.interface import write_description
from densenet_keras.models import Classifier, to_stock_layers
from densenet_keras.models.anatomy import as_input
from densenet_keras.spec import MODEL_FILE


def write_stock_layers(folder: Path, classifier: Classifier) -> None:
    write_description(folder, classifier.spec)
    stock = to_stock_layers(classifier.network)
    stock.save(folder / MODEL_FILE)
    # The file may hold a user's own layers, which Keras must be shown.
    own = {type(layer).__name__: type(layer) for layer in stock.layers}
    reopened = keras.saving.load_model(folder / MODEL_FILE, own, safe_mode=False)
    images = as_input(sample_pixels(classifier.spec.image), classifier.channels)
    got, wanted = (
        np.asarray(one(images, training=False)) for one in (reopened, classifier.network)
    )
    require_close(got, wanted, "it")
