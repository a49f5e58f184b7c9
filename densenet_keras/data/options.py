"""What the user says about how to read the data."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from densenet_keras.data.examples import class_name, some_of
from densenet_keras.errors import InputError

# The value of a column or separator option that turns the guess off.
NONE = "none"
_MEANINGS_OF_UNCERTAIN = ("no", "yes", "ignore")


@dataclass(frozen=True)
class DataOptions:
    """The keywords of `load_dataset`, checked. None means that the reader decides."""

    image_column: str | None = None
    label_column: str | Sequence[str] | None = None
    label_separator: str | None = None
    label_pattern: str | None = None
    uncertain: str | None = None
    split_column: str | None = None
    group_column: str | None = None
    group_pattern: str | None = None
    exclude: str | Sequence[str] | None = None
    root: str | os.PathLike[str] | None = None
    class_names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.uncertain not in (None, *_MEANINGS_OF_UNCERTAIN):
            raise InputError(f'--uncertain is "{self.uncertain}". Give no, yes or ignore.')
        _check_pattern("--label-pattern", self.label_pattern)
        _check_pattern("--group-pattern", self.group_pattern)
        if self.label_pattern and self.label_column:
            raise InputError("Give --label-pattern or --label-column, not both.")
        if self.group_pattern and self.group_column not in (None, NONE):
            raise InputError("Give --group-pattern or --group-column, not both.")
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise InputError(
                f"class_names repeats a name: {some_of(self.classes)}. Give each class once."
            )

    @property
    def classes(self) -> list[str] | None:
        """`class_names`, spelled as labels are."""
        return None if self.class_names is None else [*map(class_name, self.class_names)]

    @property
    def globs(self) -> list[str]:
        """`exclude`, always as a list."""
        return [self.exclude] if isinstance(self.exclude, str) else [*map(str, self.exclude or ())]

    def given(self) -> dict[str, Any]:
        """The options that are set, ready for JSON and for `load_dataset(..., **given)`."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values |= {"exclude": self.globs or None, "class_names": self.classes}
        return {name: _plain(value) for name, value in values.items() if value is not None}

    def arguments(self) -> list[str]:
        """The options that are set, as the words of a command line."""
        words = []
        for name, value in replace(self, class_names=None).given().items():
            if name != "exclude":
                value = [value if isinstance(value, str) else ",".join(value)]
            words += [word for one in value for word in (flag(name), one)]
        return words

    def anchored(self) -> DataOptions:
        """The same options, valid from any working directory."""
        return replace(self, root=self.root and str(Path(self.root).expanduser().absolute()))


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _plain(value: Any) -> str | list[str]:
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    return [*map(str, value)] if is_list else str(value)


def _check_pattern(option: str, pattern: str | None) -> None:
    if pattern is None:
        return
    try:
        brackets = re.compile(pattern).groups
    except re.error as error:
        raise InputError(
            f"{option} '{pattern}' is not a regular expression ({error}). Correct it."
        ) from error
    if not brackets:
        raise InputError(
            f"{option} '{pattern}' has no round brackets. Put them around the part to take, as in "
            r"'([a-z]+)_\d+'."
        )
