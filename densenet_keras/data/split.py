"""One split of a data set."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from densenet_keras.data.decoding import Decoded
from densenet_keras.data.examples import Example, natural_order, some_of
from densenet_keras.data.holdout import choose_folds
from densenet_keras.errors import InputError
from densenet_keras.images import ImageSource

if TYPE_CHECKING:
    import tensorflow as tf

# What is known of each image. `row` is its position in what was decoded, and `look` is its
# perceptual hash, or zero where that would not tell it from other images.
FACTS = np.dtype(
    [
        ("row", np.int64),
        ("unit", np.int64),
        ("learned", bool),
        ("validated", bool),
        ("look", np.uint64, 2),
    ]
)


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Images and their labels, by position."""

    examples: list[Example]
    class_names: Sequence[str]
    multi_label: bool
    facts: np.ndarray
    decoded: Decoded | None = None

    def __len__(self) -> int:
        return len(self.examples)

    def __repr__(self) -> str:
        return f"<Split of {len(self):,} images>"

    @cached_property
    def names(self) -> list[str]:
        return [example.name for example in self.examples]

    @cached_property
    def groups(self) -> list[str | None]:
        return [example.group for example in self.examples]

    @property
    def units(self) -> np.ndarray:
        """int `[N]`, equal for images that a group or a near copy ties together, in any split."""
        return self.facts["unit"]

    @property
    def learned(self) -> np.ndarray:
        """bool `[N]`: the model has already learned this image, a copy of it or its group."""
        return self.facts["learned"]

    @property
    def validated(self) -> np.ndarray:
        """bool `[N]`: the model has already been validated on this image."""
        return self.facts["validated"]

    @cached_property
    def labels(self) -> np.ndarray:
        """Class positions, int64 `[N]`; or for multi-label data, float32 `[N, C]`.

        Those are 0 and 1, and NaN for a label that is ignored.
        """
        return self.labels_by(self.class_names)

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
        if not self.multi_label:
            return np.array([position[example.labels[0]] for example in self.examples], np.int64)
        marks = np.zeros((len(self), len(names)), np.float32)
        for row, example in zip(marks, self.examples, strict=True):
            row[[position[label] for label in example.ignored if label in position]] = np.nan
            row[[position[label] for label in example.labels]] = 1
        return marks

    def pixels(self, indices: Iterable[int]) -> np.ndarray:
        """uint8 `[n, H, W, 3]`, at the size given to `prepare`. Any thread may call it."""
        return self._with_pixels().pixels(self.facts["row"][np.fromiter(indices, np.int64)])

    def source(self, index: int) -> ImageSource:
        """The original image: a path, an array or the bytes of a file."""
        return self.examples[index].source()

    def subset(self, indices: Sequence[int] | np.ndarray) -> Split:
        """The images at these positions, or where a boolean array is true."""
        chosen = np.arange(len(self))[indices]
        return replace(self, examples=[self.examples[i] for i in chosen], facts=self.facts[chosen])

    def folds(self, k: int, seed: int = 0) -> np.ndarray:
        """Each image's fold, from 0 to k - 1: stratified, and never parting a unit."""
        return choose_folds([example.labels for example in self.examples], self.units, k, seed)

    def to_tf_dataset(
        self,
        batch_size: int = 32,
        *,
        shuffle: bool | None = None,
        seed: int | None = None,
        class_names: Sequence[str] | None = None,
    ) -> "tf.data.Dataset":
        """Batches of (pixels, labels) for `fit`. The pixels are float32, from 0 to 255.

        >>> splits = load_dataset("photos/").prepare(model)
        >>> model.fit(splits.train.to_tf_dataset(32))

        Args:
            batch_size: Images in a batch. The last batch may be smaller.
            shuffle: Take a new order in each epoch. By default, only training images do.
            seed: Decides those orders.
            class_names: The model's classes, if they are not the data's own in their order.
        """
        import tensorflow as tf

        image = self._with_pixels().image
        labels = tf.constant(self.labels_by(class_names or self.class_names))
        if shuffle is None:
            shuffle = all(example.split == "train" for example in self.examples)

        def load(indices: Any) -> tuple[Any, Any]:
            pixels = tf.numpy_function(self.pixels, [indices], tf.uint8)
            pixels = tf.ensure_shape(pixels, (None, image.height, image.width, 3))
            return tf.cast(pixels, tf.float32), tf.gather(labels, indices)

        order = tf.data.Dataset.range(len(self))
        if shuffle:
            order = order.shuffle(max(len(self), 1), seed)
        batches = order.batch(batch_size).map(load, num_parallel_calls=tf.data.AUTOTUNE)
        return batches.prefetch(tf.data.AUTOTUNE)

    def _with_pixels(self) -> Decoded:
        if not (self.decoded and self.decoded.has_pixels):
            raise InputError(
                "These images have not been resized. Call `data.prepare(model)` or "
                "`data.prepare(224)`, and take the split from what it returns."
            )
        return self.decoded
