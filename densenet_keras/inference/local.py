"""Predictors that run in this process: Keras models, cascades and exports."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import ImageSource, read_pixels, servable_bytes
from densenet_keras.inference.runtime import PortableRuntime, open_runtime
from densenet_keras.inference.without_tensorflow import NumpyClassifier
from densenet_keras.locations import Location, list_versions
from densenet_keras.prefetching import prefetched
from densenet_keras.spec import MODEL_FILE, SPEC_FILE, Answer, LabelSpec, ModelSpec

if TYPE_CHECKING:
    from densenet_keras.models import Classifier

_BATCH_SIZE = 16
# By about this many images, TensorFlow would have made up for the time that it takes to start.
_MOST_FOR_NUMPY = 500


@dataclass(frozen=True)
class LocalPredictor:
    """Reads images in threads, while `network` works on the previous batch."""

    spec: ModelSpec
    read: Callable[[ImageSource], Any]
    # Given a batch, and whether features are wanted.
    network: Callable[[list[Any], bool], Mapping[str, Any]]
    # A network that decodes for itself takes a second batch, so that the two stages overlap.
    batches_ahead: int = 0

    @property
    def labels(self) -> LabelSpec:
        return self.spec.labels

    def answers(
        self, sources: Iterable[ImageSource], embeddings: bool = False
    ) -> Iterator[Answer | ImageError]:
        images = prefetched(self._read_or_error, sources, ahead=_BATCH_SIZE)
        batches = iter(lambda: list(islice(images, _BATCH_SIZE)), [])
        answer = partial(self._answer, embeddings=embeddings)
        return chain.from_iterable(prefetched(answer, batches, self.batches_ahead))

    def _read_or_error(self, source: ImageSource) -> Any:
        try:
            return self.read(source)
        except ImageError as error:
            return ImageError(str(error))

    def _answer(self, batch: list[Any], embeddings: bool) -> list[Answer | ImageError]:
        images = [item for item in batch if not isinstance(item, ImageError)]
        try:
            outputs = self.network(images, embeddings) if images else {"probabilities": []}
        except InputError as error:  # An export's graph refuses a whole batch for one image.
            if len(batch) == 1:
                return [ImageError(str(error))]
            return [answer for item in batch for answer in self._answer([item], embeddings)]
        answers = iter(Answer.rows(self.labels, outputs, embeddings))
        return [item if isinstance(item, ImageError) else next(answers) for item in batch]


def open_local(source: Any, precision: str) -> LocalPredictor:
    """Opening takes seconds, so the last model is kept for as long as it stays unchanged."""
    if isinstance(source, Location):
        if source.kind == "export":
            versions = list_versions(source.path)
            newest = versions[max(versions)]
            return _opened(_from_export, newest, precision, _stamp_of(newest / SPEC_FILE))
        return _opened(_from_location, source, precision, _stamp_of(_file_of(source)))
    from densenet_keras.inference.early_exit import Cascade
    from densenet_keras.models import open_classifier

    classifier = source.classifier if isinstance(source, Cascade) else open_classifier(source)
    thresholds = source.thresholds if isinstance(source, Cascade) else None
    checksums = tuple(zlib.crc32(weight.numpy()) for weight in classifier.network.weights)
    return _opened(_from_layers, (classifier, thresholds), precision, checksums)


@lru_cache(maxsize=1)
def _opened(
    opener: Callable[..., LocalPredictor], source: Any, precision: str, _stamp: Any
) -> LocalPredictor:
    return opener(source, precision)


def _file_of(location: Location) -> Path:
    return location.path / MODEL_FILE if location.kind == "run" else location.path


def _stamp_of(file: Path) -> tuple | None:
    if not file.is_file():
        return None
    status = file.stat()
    return file.resolve(), status.st_ino, status.st_size, status.st_ctime_ns


def _from_location(location: Location, precision: str) -> LocalPredictor:
    @cache
    def in_tensorflow() -> LocalPredictor:
        from densenet_keras.models import open_classifier

        return _from_layers((open_classifier(location), None), precision)

    can_wait = precision == "float32" and location.kind != "name" and "keras" not in sys.modules
    if not can_wait or (quick := NumpyClassifier.read(_file_of(location))) is None:
        return in_tensorflow()
    images = 0

    def network(pixels: np.ndarray, embeddings: bool) -> Mapping[str, Any]:
        """NumPy starts at once, but is a little slower for each image."""
        nonlocal images
        images += len(pixels)
        if images <= _MOST_FOR_NUMPY:
            return quick(pixels)
        return in_tensorflow().network(list(pixels), embeddings)

    return _on_pixels(quick.spec, network)


def _from_layers(source: tuple[Classifier, Any], precision: str) -> LocalPredictor:
    """`source` is a classifier, and the thresholds of its exits if it is a cascade."""
    from densenet_keras.inference.graphs import Graphs

    classifier, thresholds = source
    return _on_pixels(classifier.spec, Graphs.of(classifier, thresholds, precision).router())


def _on_pixels(spec: ModelSpec, network: Callable[[np.ndarray, bool], Any]) -> LocalPredictor:
    read = partial(read_pixels, spec=spec.image)
    return LocalPredictor(spec, read, lambda batch, embed: network(np.stack(batch), embed))


def _from_export(folder: Path, precision: str) -> LocalPredictor:
    runtime = open_runtime(folder, precision=precision)
    if isinstance(runtime, PortableRuntime):
        return _on_pixels(runtime.spec, runtime.from_pixels)

    def network(files: list[bytes], embeddings: bool) -> dict[str, np.ndarray]:
        inputs = {"image_bytes": np.array(files, object)}
        features = runtime.run("features", inputs) if embeddings else {}
        return runtime.run("probabilities", inputs) | features

    return LocalPredictor(runtime.spec, servable_bytes, network, batches_ahead=1)
