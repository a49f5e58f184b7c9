"""`FileBytes` in stock TensorFlow ops, so that tracing the header reader puts it in a graph."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from densenet_keras.images.file_bytes import FileBytes, Value


def _int64(values: Any) -> Any:
    return tf.nest.map_structure(lambda value: tf.convert_to_tensor(value, tf.int64), values)


class GraphBytes(FileBytes):
    """A file in a scalar string tensor. All numbers are int64."""

    def __init__(self, data: tf.Tensor) -> None:
        super().__init__(data)
        self._size = tf.cast(tf.strings.length(data), tf.int64)
        # Every read past the end lands on this last zero.
        self._bytes = tf.io.decode_raw(data + b"\0", tf.uint8)

    @property
    def size(self) -> Value:
        return self._size

    def number(self, at: Value, length: int, little_endian: Value = False) -> Value:
        places = _int64(at) if length == 1 else at + tf.constant([*range(length)], tf.int64)
        digits = tf.cast(tf.gather(self._bytes, tf.minimum(places, self.size)), tf.int64)
        if length == 1:
            return digits
        rising = [256**place for place in range(length)]
        where = self.where if tf.is_tensor(little_endian) else super().where
        weights = where(little_endian, *(tf.constant(w, tf.int64) for w in (rising, rising[::-1])))
        return tf.reduce_sum(digits * weights, axis=0)

    def holds(self, at: Value, text: bytes) -> Value:
        return self._slice(at, len(text)) == text

    def find(self, text: bytes, start: Value, stop: Value) -> Value:
        parts = self._split(text, start, stop, 1)
        before = tf.cast(tf.strings.length(parts[0]), tf.int64)
        return self.where(tf.size(parts) > 1, start + before, self.size)

    def occurs_over(self, times: int, text: bytes, start: Value) -> Value:
        return tf.size(self._split(text, start, self.size, times + 1)) > times + 1

    def where(self, condition: Value, chosen: Value, otherwise: Value) -> Value:
        return tf.where(condition, _int64(chosen), _int64(otherwise))

    def branch[Result](
        self, cases: Sequence[tuple[Value, Callable[[], Result]]], otherwise: Callable[[], Result]
    ) -> Result:
        index = tf.constant(len(cases))
        for position, (condition, _) in enumerate(cases):
            index = tf.where(condition, position, index)
        actions = [*(action for _, action in cases), otherwise]
        return tf.switch_case(index, [lambda act=action: _int64(act()) for action in actions])

    def walk(
        self,
        goes_on: Callable[..., Value],
        step: Callable[..., tuple[Value, ...]],
        state: tuple[Value, ...],
        limit: int,
    ) -> tuple[Value, ...]:
        return tf.while_loop(
            goes_on, step, _int64(state), parallel_iterations=1, maximum_iterations=limit
        )

    def _split(self, text: bytes, start: Value, stop: Value, most: int) -> tf.Tensor:
        part = self._slice(start, stop - start)
        return tf.raw_ops.StringSplitV2(input=part[None], sep=text, maxsplit=most).values

    def _slice(self, at: Value, length: Value) -> tf.Tensor:
        return tf.strings.substr(self.data, tf.minimum(_int64(at), self.size), _int64(length))
