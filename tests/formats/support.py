"""Models in states that training would take long to reach."""

from dataclasses import replace

import keras
import numpy as np
from PIL import Image

from densenet_keras.images import read_pixels
from densenet_keras.inference.familiarity import summarise
from densenet_keras.models import open_classifier


def blobs(count, seed, colours=(90, 160), size=32):
    """Smooth pictures, with each channel between two levels."""
    coarse = np.random.default_rng(seed).integers(*colours, (count, 4, 4, 3), np.uint8)
    return np.stack([np.asarray(Image.fromarray(one).resize((size, size))) for one in coarse])


def probes(size=32):
    """Two familiar pictures, then a garish one, a blank one and noise."""
    noise = np.random.default_rng(0).integers(90, 160, (1, size, size, 3), np.uint8)
    garish = np.where(blobs(1, 3, size=size) > 125, 255, 0).astype(np.uint8)
    return np.concatenate([blobs(2, 2, size=size), garish, np.full_like(noise, 125), noise])


UNFAMILIAR = [False, False, True, True, True]


def familiar_with_photos(model):
    """Give a model the summary that training on `blobs` would."""
    classifier = open_classifier(model)
    size = classifier.spec.image.height
    train, validation = (
        [x.numpy() for x in keras.tree.flatten(classifier.body(pixels.astype(np.float32)))]
        for pixels in (blobs(64, 0, size=size), blobs(12, 1, size=size))
    )
    classifier.store(replace(classifier.spec, familiar=summarise(train, validation)))
    return model


def with_nearest_mean_head(model, images):
    """Make a model tell the classes of a split apart, without training."""
    classifier = open_classifier(model)
    pixels = [read_pixels(images.source(row), classifier.spec.image) for row in range(len(images))]
    features = classifier.body(np.stack(pixels).astype(np.float32)).numpy()
    centres = np.stack([features[images.labels == k].mean(0) for k in np.unique(images.labels)])
    sharpness = 10 / np.var(centres, 0).sum()
    classifier.head.set_weights([sharpness * centres.T, -sharpness * (centres**2).sum(1) / 2])
    return model
