"""One pass of the untouched network over every image, whose results all later stages reuse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import keras
import numpy as np

from densenet_keras.data.scratch import Scratch
from densenet_keras.inference.folding import fold
from densenet_keras.models import Classifier
from densenet_keras.progress import progress_bar, remark
from densenet_keras.training.devices import Devices
from densenet_keras.training.inputs import Images, Load, StoredArray


@dataclass(frozen=True)
class FrozenPass:
    # What each head is given.
    features: Sequence[Load]
    # The output of the blocks that will stay frozen, if it was asked for and there was room.
    maps: Load | None


def run_frozen(
    classifier: Classifier,
    prefix: keras.Model | None,
    images: Images,
    devices: Devices,
    precision: str,
    folder: Path | None,
) -> FrozenPass:
    outputs, size = list(classifier.body.outputs), classifier.spec.image
    stores = [StoredArray.of_features(len(images), x.shape[-1], folder) for x in outputs]
    if maps := prefix and _store_for_maps(prefix.output.shape[1:], len(images), devices, folder):
        outputs, stores = [*outputs, prefix.output], [*stores, maps]
    network = keras.Model(classifier.body.inputs[0], outputs)
    folded = fold(network, size=(size.height, size.width), precision=precision)
    store_outputs(folded, images.pixels, len(images), stores, devices, "Running the frozen network")
    features = [store.load for store in stores[: len(classifier.heads)]]
    return FrozenPass(features, maps.load if maps else None)


def store_outputs(
    network: Callable,
    load: Load,
    count: int,
    stores: Sequence[StoredArray],
    devices: Devices,
    title: str,
) -> None:
    with progress_bar(title, count) as advance:
        for outputs in devices.mapper(network)(load, np.arange(count)):
            for store, batch in zip(stores, outputs, strict=True):
                store.append(batch)
            advance(len(outputs[0]))


def _store_for_maps(
    shape: Sequence[int], images: int, devices: Devices, folder: Path | None
) -> StoredArray | None:
    scratch = Scratch.with_room_for(images * prod(shape) * 2, folder)
    if devices.any(scratch is None) or scratch is None:
        remark("There is no room on disk to cache the frozen blocks, so they run in every epoch.")
        return None
    return StoredArray(scratch, shape, np.float16)
