"""The client: batches, order, retries and bad images, over either protocol."""

import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from densenet_keras.client.address import Address
from densenet_keras.client.transport import Refused, Transport, Unavailable
from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import MAX_IMAGES_PER_REQUEST, ImageSource, servable_bytes
from densenet_keras.images.answering import predictions_for
from densenet_keras.predictions import Predictions
from densenet_keras.prefetching import prefetched
from densenet_keras.spec import Answer, LabelSpec, ModelSpec, Prediction

_BATCH_BYTES = 16 * 2**20
# The server works on one batch while the next is read and sent.
_BATCHES_IN_FLIGHT = 2
_FIRST_RETRY_SECONDS = 0.1

type Encoded = bytes | ImageError
type Outcome = Answer | ImageError


class Client:
    """A model that TF Serving or `densenet-keras serve` is serving.

        client = Client("http://localhost:8501/v1/models/densenet")  # or grpc://HOST:8500/NAME
        best = client.predict("leaf.jpg")[0].classes[0]

    https:// and grpcs:// use TLS, and `ca_file` names a private certificate authority. `timeout`
    is in seconds for each request. A server that is absent or busy is asked `retries` more times.
    """

    def __init__(
        self,
        url: str,
        *,
        timeout: float = 60,
        headers: Mapping[str, str] | None = None,
        ca_file: str | PathLike[str] | None = None,
        batch_size: int = 16,
        retries: int = 4,
    ) -> None:
        address = Address.parse(url)
        if timeout <= 0 or retries < 0 or not 1 <= batch_size <= MAX_IMAGES_PER_REQUEST:
            raise InputError(
                f"Give a timeout above 0, retries of 0 or more, and a batch_size from 1 to "
                f"{MAX_IMAGES_PER_REQUEST}, not {timeout}, {retries} and {batch_size}."
            )
        if ca_file is not None and not Path(ca_file).is_file():
            raise InputError(f"ca_file {ca_file} does not exist. Give the path of a PEM file.")
        self.url = address.url
        self._batch_size = batch_size
        self._retries = retries
        self._transport = _transport_type(address)(
            address, timeout, _checked(headers or {}), None if ca_file is None else Path(ca_file)
        )

    def predict(self, images: Any, top: int | None = None) -> Predictions:
        """A prediction for each image in files, folders or arrays, in order.

        A bad image gets a prediction with an `error`, and does not stop the others.
        """
        return Predictions(self.stream(images, top))

    def stream(self, images: Any, top: int | None = None) -> Iterator[Prediction]:
        """Like `predict`, but holds only a few batches at a time."""
        return predictions_for(images, top, self.answers)

    def probabilities(self, sources: Iterable[ImageSource]) -> Iterator[np.ndarray | ImageError]:
        """For each source, its probabilities in the order of `labels`, or why it has none."""
        for answer in self.answers(sources):
            yield answer if isinstance(answer, ImageError) else answer.in_order_of(self.labels)

    @cached_property
    def spec(self) -> ModelSpec | None:
        """The model's input size, classes and learned files. None from TF Serving."""
        stored = self._retrying(self._transport.spec)
        return None if stored is None else ModelSpec.from_dict(stored)

    @cached_property
    def labels(self) -> LabelSpec:
        """The model's classes. TF Serving tells them only in an answer."""
        return (self.spec or self._blank_answer).labels

    @cached_property
    def _blank_answer(self) -> Answer:
        blank = servable_bytes(np.zeros((8, 8, 3), np.uint8))
        try:
            return self._retrying(lambda: self._transport.predict([blank], False))[0]
        except Refused as refusal:
            raise InputError(
                f"{self.url} refuses even a valid image: {str(refusal).rstrip('.')}. "
                "Check the URL, and that `densenet-keras export` made the model."
            ) from None

    def status(self) -> dict[int, str]:
        """The state of each version that the server knows, such as {2: "AVAILABLE", 1: "END"}."""
        return self._retrying(self._transport.status)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def answers(
        self, sources: Iterable[ImageSource], embeddings: bool = False
    ) -> Iterator[Outcome]:
        """For each source, in order: the model's answer, or why it has none."""
        batches = _batches(map(_encode, sources), self._batch_size)
        send = partial(self._answer_batch, embeddings=embeddings)
        for outcomes in prefetched(send, batches, _BATCHES_IN_FLIGHT, _BATCHES_IN_FLIGHT):
            yield from outcomes

    def _answer_batch(self, batch: Sequence[Encoded], embeddings: bool) -> list[Outcome]:
        answers = iter(self._ask([item for item in batch if isinstance(item, bytes)], embeddings))
        return [next(answers) if isinstance(item, bytes) else item for item in batch]

    def _ask(self, images: Sequence[bytes], embeddings: bool) -> list[Outcome]:
        """One bad image fails its whole request, so a refused request is sent again in halves."""
        if not images:
            return []
        try:
            return [*self._retrying(lambda: self._transport.predict(images, embeddings))]
        except Refused as refusal:
            self._blank_answer  # noqa: B018  Raises if the model is at fault, and not the images.
            if len(images) == 1:
                reason = str(refusal).replace("Image 0: ", "")
                return [ImageError(f"The server refused it. {reason}")]
            middle = len(images) // 2
            return self._ask(images[:middle], embeddings) + self._ask(images[middle:], embeddings)

    def _retrying[Result](self, call: Callable[[], Result]) -> Result:
        """Timeouts are not retried: the server may still be at work, and would fall behind."""
        for attempt in range(self._retries):
            try:
                return call()
            except Unavailable:
                time.sleep(_FIRST_RETRY_SECONDS * 2 ** min(attempt, 6) * random.uniform(0.5, 1))
        return call()


def _transport_type(address: Address) -> type[Transport]:
    """Import only the protocol in use; each takes a good part of the start-up time."""
    if address.grpc:
        from densenet_keras.client.grpc_transport import GrpcTransport

        return GrpcTransport
    from densenet_keras.client.rest_transport import RestTransport

    return RestTransport


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch("[!-~][ -~]*", value)):
            # The value may be a secret, so it is not shown.
            raise InputError(
                f"The header {name!r} cannot be sent. Use printable ASCII, with no line break "
                "or leading space."
            )
    return dict(headers)


def _encode(source: ImageSource) -> Encoded:
    try:
        return servable_bytes(source)
    except ImageError as error:
        return error


def _batches(items: Iterable[Encoded], most: int) -> Iterator[list[Encoded]]:
    batch: list[Encoded] = []
    total = 0
    for item in items:
        size = len(item) if isinstance(item, bytes) else 0
        if batch and (len(batch) == most or total + size > _BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch
