"""What every source is reduced to: one record for each image."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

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
    """Something wrong with the data. `kind` is one of the words listed in docs/splits.md."""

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
    # Labels that are unknown for this image, and so are left out of the loss and the scores.
    ignored: tuple[str, ...] = ()
    # The image's row of a table, by column title.
    columns: Mapping[str, str] = MappingProxyType({})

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
    # Where the labels, splits and groups came from, each to follow "Labels: " and so on.
    labels_from: str = "as given"
    splits_from: str | None = None
    groups_from: str | None = None
    # Any other decision that the user should hear of, in whole sentences.
    notes: list[str] = field(default_factory=list)
    # Whether a table took part, so that the options that name columns had something to apply to.
    has_columns: bool = False
    # `load_dataset(*locations, **options)` reads the data again from any working directory. Both
    # are ready for JSON. Data that was given in memory has no locations.
    locations: list[Any] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def reading(self) -> str:
        """What the reader decided, one line for each decision."""
        kind = "any number" if self.multi_label else "one"
        lines = [
            f"Labels: {self.labels_from}; {kind} for each image.",
            f"Splits: {self.splits_from or 'none given'}.",
            f"Groups: {self.groups_from or 'none'}.",
        ]
        return "\n".join(lines + self.notes)


def split_named(name: str) -> str | None:
    """The split that a name such as "Valid" stands for."""
    return _SPLIT_OF_NAME.get(name.casefold())


def class_name(label: object) -> str:
    """A label as text. macOS stores accents apart from their letters, and Linux together."""
    return unicodedata.normalize("NFC", str(label)).replace("\0", "").strip()


def natural_order(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=natural_key)


def some_of(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, quoted, and cut short if they are many."""
    quoted = [f'"{name}"' for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
