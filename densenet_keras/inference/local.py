"""Predictors that run in this process: Keras models, cascades and exports."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import ImageSource, read_pixels, servable_bytes
from densenet_keras.inference.runtime import PortableRuntime, list_versions, open_runtime
from densenet_keras.prefetching import prefetched
from densenet_keras.spec import MODEL_FILE, SPEC_FILE, Answer, LabelSpec, ModelSpec

_BATCH_SIZE = 16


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
        arrays = {name: np.asarray(values) for name, values in outputs.items()}
        answers = iter(Answer.rows(self.labels, arrays, embeddings))
        return [item if isinstance(item, ImageError) else next(answers) for item in batch]


def open_local(source: Any) -> LocalPredictor:
    """Opening takes seconds, so the last model is kept for as long as it stays unchanged."""
    if isinstance(source, str | PathLike):
        if versions := list_versions(source):
            newest = versions[max(versions)]
            return _opened(_from_export, newest, _stamp_of(newest / SPEC_FILE))
        path = Path(source)
        return _opened(_from_keras, path, _stamp_of(path / MODEL_FILE if path.is_dir() else path))
    from densenet_keras.inference.early_exit import Cascade
    from densenet_keras.models import open_model, spec_of

    if isinstance(source, Cascade):
        return _on_pixels(spec_of(source.model), source.router.traced)
    source = open_model(source)
    checksums = tuple(zlib.crc32(weight.value.value()) for weight in source.weights)
    return _opened(_from_keras, source, (spec_of(source), checksums))


@lru_cache(maxsize=1)
def _opened(opener: Callable[[Any], LocalPredictor], source: Any, _stamp: Any) -> LocalPredictor:
    return opener(source)


def _stamp_of(file: Path) -> tuple | None:
    if not file.is_file():
        return None
    status = file.stat()
    return file.resolve(), status.st_ino, status.st_size, status.st_ctime_ns


def _from_keras(source: Any) -> LocalPredictor:
    from densenet_keras.inference.folding import folded_network
    from densenet_keras.models import open_model, spec_of

    model = open_model(source)
    network = folded_network(model)
    return _on_pixels(spec_of(model), lambda pixels, _: network(pixels))


def _on_pixels(spec: ModelSpec, network: Callable[[np.ndarray, bool], Any]) -> LocalPredictor:
    read = partial(read_pixels, spec=spec.image)
    return LocalPredictor(spec, read, lambda batch, embed: network(np.stack(batch), embed))


def _from_export(folder: Path) -> LocalPredictor:
    runtime = open_runtime(folder)
    if isinstance(runtime, PortableRuntime):
        return _on_pixels(runtime.spec, lambda pixels, _: runtime.from_pixels(pixels))

    def network(files: list[bytes], embeddings: bool) -> dict[str, np.ndarray]:
        inputs = {"image_bytes": np.array(files, object)}
        features = runtime.run("features", inputs) if embeddings else {}
        return runtime.run("probabilities", inputs) | features

    return LocalPredictor(runtime.spec, servable_bytes, network, batches_ahead=1)
