"""Changing layers for a while, and leaving them afterwards as the user had them."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import keras


@contextmanager
def overridden(layers: Iterable[keras.Layer], attribute: str, value: Any) -> Iterator[None]:
    with ExitStack() as undo:
        for layer in layers:
            undo.callback(setattr, layer, attribute, getattr(layer, attribute))
            setattr(layer, attribute, value)
        yield
