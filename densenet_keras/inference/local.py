"""Predictors that run in this process: Keras models, and exports."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import ImageSource, read_pixels, servable_bytes
from densenet_keras.inference.runtime import is_export, open_runtime
from densenet_keras.prefetching import prefetched
from densenet_keras.spec import LabelSpec

_BATCH_SIZE = 16


@dataclass(frozen=True)
class LocalPredictor:
    """Reads images in threads, while `network` turns the previous batch into probabilities."""

    labels: LabelSpec
    read: Callable[[ImageSource], Any]
    network: Callable[[list[Any]], np.ndarray]

    def probabilities(self, sources: Iterable[ImageSource]) -> Iterator[np.ndarray | ImageError]:
        images = prefetched(self._read_or_error, sources, ahead=_BATCH_SIZE)
        while batch := list(islice(images, _BATCH_SIZE)):
            rows = iter(self._run([item for item in batch if not isinstance(item, ImageError)]))
            yield from (item if isinstance(item, ImageError) else next(rows) for item in batch)

    def _read_or_error(self, source: ImageSource) -> Any:
        try:
            return self.read(source)
        except ImageError as error:
            return ImageError(str(error))

    def _run(self, images: list[Any]) -> list[np.ndarray | ImageError]:
        try:
            return list(self.network(images)) if images else []
        except InputError as error:  # An export's graph refuses a whole batch for one image.
            if len(images) == 1:
                return [ImageError(str(error))]
            return [row for image in images for row in self._run([image])]


def open_local(source: Any) -> LocalPredictor:
    if isinstance(source, str | Path) and is_export(source):
        return _from_export(source)
    from densenet_keras.inference.folding import folded_network
    from densenet_keras.models import open_model, spec_of

    model = open_model(source)
    spec, network = spec_of(model), folded_network(model)
    return LocalPredictor(
        spec.labels,
        partial(read_pixels, spec=spec.image),
        lambda images: network(np.stack(images))["probabilities"].numpy(),
    )


def _from_export(folder: str | Path) -> LocalPredictor:
    runtime = open_runtime(folder)

    def network(files: list[bytes]) -> np.ndarray:
        inputs = {"image_bytes": np.array(files, object)}
        return runtime.run("probabilities", inputs)["probabilities"]

    return LocalPredictor(runtime.spec.labels, servable_bytes, network)
