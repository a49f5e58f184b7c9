"""A table whose rows each stand for one image file."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from densenet_keras.data.examples import Problem, some_of
from densenet_keras.data.names import words_of
from densenet_keras.errors import InputError

YES = frozenset(("1", "true", "yes", "y", "x"))
NO = frozenset(("0", "false", "no", "n", ""))
UNCERTAIN = "-1"
_ZERO_OR_ONE = re.compile(r"[-+(]?([01])(?:[.,]0+)?(?:e[-+]?0+|(?<=0)e-\d+)?[-)]?")


def mark(cell: str) -> str:
    """A yes or no as it is compared, however a spreadsheet wrote it: "1,0", "1e0" or "(1.00)"."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("\N{MINUS SIGN}", "-")
    number = _ZERO_OR_ONE.fullmatch(text)
    if number is None:
        return text
    is_negative = text[0] in "-(" or text.endswith("-")
    return UNCERTAIN if is_negative and number[1] == "1" else number[1]


def _word(title: str) -> str:
    return re.sub(r"[\W_]+", "", title.casefold())


@dataclass(eq=False)
class Column:
    title: str
    cells: list[str]

    @property
    def word(self) -> str:
        """The title, without what people vary: case, spaces and punctuation."""
        return _word(self.title)

    @property
    def words(self) -> tuple[str, ...]:
        return words_of(self.title)

    @cached_property
    def values(self) -> set[str]:
        """The different cells, but for the blank one."""
        return set(self.cells) - {""}

    @cached_property
    def is_flag(self) -> bool:
        """Mostly yes or no. The odd other value is then refused, and does not hide the column."""
        marks = {value for value in self.values if mark(value) in YES | NO | {UNCERTAIN}}
        filled = len(self.cells) - self.cells.count("")
        return bool(marks) and sum(map(marks.__contains__, self.cells)) >= 0.8 * filled

    @property
    def is_numeric(self) -> bool:
        return all(re.fullmatch(r"-?[\d.,]+", value) for value in self.values)


@dataclass(eq=False)
class Table:
    """`columns` leaves out the one that named the files."""

    name: str
    files: list[str]
    columns: list[Column] = field(default_factory=list)
    # The table and the row number that each row came from.
    places: list[tuple[str, int]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Where rows name folders, the folder that each file was found in.
    folders: list[str] | None = None
    # The split that the table, or its folder, is named after.
    split: str | None = None
    # The images that are in the table itself, by their entry in `files`.
    held: dict[str, Any] = field(default_factory=dict)

    def find(self, title: str) -> list[Column]:
        exact = [column for column in self.columns if column.title == title.strip()]
        return exact or [column for column in self.columns if column.word == _word(title)]

    def column(self, title: str, option: str) -> Column:
        """The column that the user named."""
        found = self.find(title)
        if len(found) != 1:
            fault = "several columns" if found else "no column"
            raise self.doubt(f'has {fault} called "{title}"', self.columns, option)
        return found[0]

    def doubt(self, fault: str, columns: Iterable[Column], option: str) -> InputError:
        titles = some_of((column.title for column in columns), most=40)
        return InputError(f"{self.name} {fault}. Pass {option} to choose from {titles}.")

    def place_of(self, column: Column, cell: str) -> str:
        """Where a value first occurs, for a message."""
        index = column.cells.index(cell)
        if not self.places:
            return f"{self.name}, for {self.files[index]}"
        return "{}, row {}".format(*self.places[index])

    def take(self, rows: Sequence[int]) -> Table:
        def taken(values: list[Any]) -> list[Any]:
            return [values[row] for row in rows] if values else []

        return replace(
            self,
            files=taken(self.files),
            columns=[Column(column.title, taken(column.cells)) for column in self.columns],
            places=taken(self.places),
            folders=self.folders and taken(self.folders),
        )

    def with_columns_of(self, others: Iterable[Table]) -> Table:
        """Add the titled columns that only other tables have, matching rows by file."""
        own = {column.word for column in self.columns}
        added: dict[str, dict[str, str]] = {}
        for other in others:
            for column in other.columns:
                if column.words and column.word not in own:
                    cells = zip(other.files, column.cells, strict=True)
                    added.setdefault(column.title, {}).update(cells)
        more = [Column(t, [cell.get(file, "") for file in self.files]) for t, cell in added.items()]
        return replace(self, columns=self.columns + more)

    def records(self) -> list[Record]:
        by_title = {column.title: column.cells for column in self.columns if column.title}
        return [Record(by_title, row) for row in range(len(self.files))]


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of several tables, with their columns matched by title."""
    if len(tables) == 1:
        return tables[0]
    whole = Table(", ".join(table.name for table in tables), [])
    titles = {column.word: column.title for table in tables for column in table.columns}
    whole.columns = [Column(title, []) for title in titles.values()]
    for table in tables:
        whole.files += table.files
        whole.places += table.places
        whole.problems += table.problems
        whole.held |= table.held
        for column in whole.columns:
            own = table.find(column.title)
            column.cells += own[0].cells if own else [""] * len(table.files)
    if any(table.folders for table in tables):
        whole.folders = [folder for table in tables for folder in table.folders or table.files]
    return whole


class Record(Mapping[str, str]):
    """One row by column title. It is a view, because a dict for each row would fill memory."""

    __slots__ = ("_columns", "_row")

    def __init__(self, columns: Mapping[str, list[str]], row: int) -> None:
        self._columns, self._row = columns, row

    def __getitem__(self, title: str) -> str:
        return self._columns[title][self._row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
