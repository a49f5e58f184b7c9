"""One split of a data set."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from densenet_keras.data.decoding import Decoded
from densenet_keras.data.examples import Example, natural_order, some_of
from densenet_keras.errors import InputError
from densenet_keras.images import ImageSource


class Split:
    """Images and labels by position. It never changes: a `Dataset` replaces its splits."""

    def __init__(
        self,
        examples: Sequence[Example],
        rows: list[int],
        decoded: Decoded,
        class_names: Sequence[str],
        multi_label: bool,
    ) -> None:
        self.rows = rows
        self.examples = [examples[row] for row in rows]
        self._decoded = decoded
        self._class_names = class_names
        self._multi_label = multi_label

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def names(self) -> list[str]:
        return [example.name for example in self.examples]

    @cached_property
    def groups(self) -> list[str | None]:
        return [example.group for example in self.examples]

    @cached_property
    def labels(self) -> np.ndarray:
        """Class positions, int64 `[N]`, or for multi-label data float32 0 and 1, `[N, C]`."""
        return self.labels_by(self._class_names)

    def labels_by(self, names: Sequence[str]) -> np.ndarray:
        """As `labels`, for another list of classes."""
        position = {name: index for index, name in enumerate(names)}
        unknown = {label for example in self.examples for label in example.labels} - position.keys()
        if unknown:
            raise InputError(
                f"The data has classes that the model does not know: "
                f"{some_of(natural_order(unknown))}. The model knows {some_of(names)}. Rename or "
                "remove those classes, or train a model that has them. `dk.name_classes` names the "
                "outputs of your own head."
            )
        if not self._multi_label:
            return np.array([position[example.labels[0]] for example in self.examples], np.int64)
        marks = np.zeros((len(self), len(names)), np.float32)
        for row, example in zip(marks, self.examples, strict=True):
            row[[position[label] for label in example.labels]] = 1
        return marks

    def pixels(self, indices: Iterable[int]) -> np.ndarray:
        """uint8 `[n, H, W, 3]`, at the size given to `Dataset.check`. Any thread may call it."""
        return self._decoded.pixels([self.rows[index] for index in indices])

    def source(self, index: int) -> ImageSource:
        """The original image: a path, an array or the bytes of a file."""
        return self.examples[index].source()
