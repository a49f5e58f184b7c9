"""The few operations on a file's bytes that the header reader is written in."""

from collections.abc import Callable, Sequence
from typing import Any

# An int or a bool here; a scalar tensor in the subclass that builds a graph.
type Value = Any


class FileBytes:
    """A file in memory. Reading past its end gives zeros, so no offset needs checking."""

    def __init__(self, data: Any) -> None:
        self.data = data

    @property
    def size(self) -> Value:
        return len(self.data)

    def number(self, at: Value, length: int, little_endian: Value = False) -> Value:
        """The unsigned integer in `length` bytes."""
        digits = self.data[at : at + length].ljust(length, b"\0")
        return int.from_bytes(digits, "little" if little_endian else "big")

    def holds(self, at: Value, text: bytes) -> Value:
        return self.data.startswith(text, at)

    def find(self, text: bytes, start: Value, stop: Value) -> Value:
        """Where `text` first occurs in a range, or the file's size if it does not."""
        at = self.data.find(text, start, stop)
        return self.size if at < 0 else at

    def occurs_over(self, times: int, text: bytes, start: Value) -> Value:
        """Whether `text` occurs more than `times` times from `start` on."""
        return self.data.count(text, start) > times

    def where(self, condition: Value, chosen: Value, otherwise: Value) -> Value:
        return chosen if condition else otherwise

    def branch[Result](
        self, cases: Sequence[tuple[Value, Callable[[], Result]]], otherwise: Callable[[], Result]
    ) -> Result:
        """Run only the one case that holds."""
        return next((action for condition, action in cases if condition), otherwise)()

    def walk(
        self,
        goes_on: Callable[..., Value],
        step: Callable[..., tuple[Value, ...]],
        state: tuple[Value, ...],
        limit: int,
    ) -> tuple[Value, ...]:
        """Take up to `limit` steps, so that a hostile file cannot keep a server busy."""
        for _ in range(limit):
            if not goes_on(*state):
                break
            state = step(*state)
        return state
