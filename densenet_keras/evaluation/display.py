"""A result as text for a terminal, as HTML for a notebook, and as a pandas table."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Table:
    """Named rows that all have the same columns."""

    # What the rows are, such as "class".
    index: str
    rows: Mapping[str, Mapping[str, Any]]

    def cells(self) -> list[list[str]]:
        """The heading, then each row. Names come last, so that a long one shifts nothing."""
        heading = [column.replace("_", " ") for column in next(iter(self.rows.values()), ())]
        rows = ([*map(_cell, row.values()), name] for name, row in self.rows.items())
        return [[*heading, self.index], *rows]

    def text(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)][:-1]
        return "\n".join(
            "  ".join([*map(str.rjust, row[:-1], widths, strict=True), row[-1]]) for row in cells
        )

    def html(self) -> str:
        def line(tag: str, row: list[str]) -> str:
            cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in [row[-1], *row[:-1]])
            return f"<tr>{cells}</tr>"

        heading, *rows = self.cells()
        body = "".join(line("td", row) for row in rows)
        return f"<table><thead>{line('th', heading)}</thead><tbody>{body}</tbody></table>"


class Displayed(ABC):
    """Shows tables and remarks, and a headline where the eye falls first."""

    @abstractmethod
    def headline(self) -> str: ...

    @abstractmethod
    def remarks(self) -> list[str]: ...

    @abstractmethod
    def tables(self) -> list[Table]:
        """The first has a row for each class."""

    def to_pandas(self) -> "pandas.DataFrame":
        """The figures of each class. This needs pandas to be installed."""
        import pandas

        table = self.tables()[0]
        return pandas.DataFrame.from_dict(dict(table.rows), orient="index").rename_axis(table.index)

    def __repr__(self) -> str:
        tables = (table.text() for table in self.tables() if table.rows)
        return "\n\n".join([*tables, "\n".join([*self.remarks(), self.headline()])])

    def _repr_html_(self) -> str:
        tables = "".join(table.html() for table in self.tables() if table.rows)
        remarks = "".join(f"<p>{escape(remark)}</p>" for remark in self.remarks())
        return f"<div><p><b>{escape(self.headline())}</b></p>{tables}{remarks}</div>"


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " to ".join(map(_cell, value))
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
