"""What the user says about a table."""

import os
from collections.abc import Sequence
from typing import NamedTuple


class TableOptions(NamedTuple):
    """The arguments of `load_dataset` of the same names."""

    image_column: str | None = None
    label_column: str | Sequence[str] | None = None
    label_separator: str | None = None
    group_column: str | None = None
    root: str | os.PathLike | None = None

    def given(self) -> list[str]:
        """The options that are set, as the command line spells them."""
        values = self._asdict().items()
        return [f"--{name.replace('_', '-')}" for name, value in values if value is not None]
