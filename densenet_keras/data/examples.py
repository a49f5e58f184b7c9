"""What every source is reduced to: one record for each image."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from densenet_keras.images import ImageSource
from densenet_keras.images.listing import natural_key

SPLITS = ("train", "validation", "test")
_SPLIT_OF_NAME = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Problem:
    """Something wrong with the data. `kind` is one of the words listed in docs/data.md."""

    file: str
    kind: str
    message: str


class Example(NamedTuple):
    """One image. `name` is what the user calls it; `key` stays the same when the data moves."""

    name: str
    key: str
    # A function stands in for an image that must be fetched from a larger file.
    image: ImageSource | Callable[[], ImageSource]
    labels: tuple[str, ...]
    split: str = "train"
    group: str | None = None

    def source(self) -> ImageSource:
        return self.image() if callable(self.image) else self.image


@dataclass
class Listing:
    """What a reader found. `class_names` is set only where the source gives them an order."""

    source: str
    examples: list[Example]
    multi_label: bool = False
    class_names: list[str] | None = None
    problems: list[Problem] = field(default_factory=list)


def split_named(name: str) -> str | None:
    """The split that a name such as "Valid" stands for."""
    return _SPLIT_OF_NAME.get(name.casefold())


def class_name(label: object) -> str:
    """A label as text. macOS stores accents apart from their letters, and Linux together."""
    return unicodedata.normalize("NFC", str(label)).strip()


def natural_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=natural_key)


def some_of(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, quoted, and cut short if they are many."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
