"""Running the frozen first blocks once, and keeping their maps in place of the images."""

from math import prod
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.data import Dataset
from densenet_keras.data.scratch import Scratch
from densenet_keras.inference.folding import fold, inputs_of
from densenet_keras.progress import progress_bar, remark
from densenet_keras.training.batches import Inputs, Load
from densenet_keras.training.devices import Devices

_STORED_AS = np.dtype(np.float16)


def cached_inputs(
    prefix: keras.Model, data: Dataset, devices: Devices, folder: Path | None
) -> Inputs | None:
    """The prefix's maps of the training and validation images; None if they would not fit."""
    largest = np.finfo(_STORED_AS).max
    folded = fold(prefix, size=data.train.pixels([0]).shape[1:3])
    network = tf.function(
        lambda x: tf.cast(tf.clip_by_value(folded(x), -largest, largest), _STORED_AS)
    ).get_concrete_function(*inputs_of(folded))
    shape = network.outputs[0].shape[1:]
    size = prod(shape) * _STORED_AS.itemsize
    images = len(data.train) + len(data.validation)
    scratch = Scratch.with_room_for(size * images, folder)
    if not devices.all_agree(scratch is not None) or scratch is None:
        remark("There is no room on disk to cache the frozen blocks, so they run in every epoch.")
        return None

    run = devices.mapper(network)
    with progress_bar("Running the frozen blocks", images) as advance:
        for split in (data.train, data.validation):
            for maps in run(split.pixels, len(split)):
                scratch.append(maps.tobytes())
                advance(len(maps))

    def reader(first: int) -> Load:
        def load(indices: np.ndarray) -> np.ndarray:
            stored = b"".join(scratch.read(int(first + index) * size, size) for index in indices)
            return np.frombuffer(stored, _STORED_AS).reshape(-1, *shape)

        return load

    train = reader(0)
    # Shifted windows of the maps were tried as augmentation, and cost accuracy.
    return Inputs(train, reader(len(data.train)), lambda index, _: train(np.array([index]))[0])
