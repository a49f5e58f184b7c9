"""Find a table's labels: one in a cell, several in a cell, or a 0/1 column for each."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from densenet_keras.data.examples import class_name, natural_order, some_of
from densenet_keras.data.tables.columns import Column, Table
from densenet_keras.errors import InputError

_LABEL_TITLE = re.compile(
    r"(finding|class)?(label|tag|target|class|classe|category|categorie|diagnosis|finding)s?(name)?"
)
# Columns that describe an image, and are labels only when nothing else could be.
_REMARK_TITLE = re.compile(
    r"(note|comment|remark|description|source|url|author|photographer|annotator|licen[sc]e|camera"
    r"|width|height|age|sex|gender|fold|index|unnamed\d*|patient|.*date|.*time|timestamp)s?"
)
_ID_TITLE = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")
_YES = frozenset(("1", "true", "yes", "y", "x"))
_NO = frozenset(("0", "false", "no", "n", ""))
_SEPARATORS = "|,;"
_OPTION = "--label-column"


class Labels(NamedTuple):
    by_row: list[tuple[str, ...]]
    multi_label: bool
    # Known only for 0/1 columns, where a class may have no image.
    class_names: list[str] | None = None


def read_labels(
    table: Table, spare: list[Column], wanted: str | Sequence[str] | None, separator: str | None
) -> Labels:
    """`spare` holds the columns that have no other part to play."""
    columns = _named(table, wanted) if wanted else _obvious(table, spare)
    return (
        _from_flags(table, columns)
        if len(columns) > 1
        else _from_cells(table, columns[0], separator)
    )


def _named(table: Table, wanted: str | Sequence[str]) -> list[Column]:
    if isinstance(wanted, str):
        is_title = any(column.title == wanted for column in table.columns)
        wanted = [wanted] if is_title else wanted.split(",")
    return [table.column(title, _OPTION) for title in wanted]


def _obvious(table: Table, spare: list[Column]) -> list[Column]:
    filled = [column for column in spare if column.title and any(column.cells)]
    if not filled:
        raise InputError(f"{table.path} has no column of labels. Add one beside the file names.")
    titled = [column for column in filled if _LABEL_TITLE.fullmatch(column.word)]
    if len(titled) == 1:
        return titled
    if titled:
        raise table.doubt("has several columns that could be the labels", titled, _OPTION)
    likely = [
        c for c in filled if not (_REMARK_TITLE.fullmatch(c.word) or _ID_TITLE.search(c.title))
    ]
    likely = likely or filled
    flags = [column for column in likely if _is_flag(column)]
    classes = [column for column in likely if not _is_flag(column) and _is_categorical(column)]
    if len(likely) == 1:
        return likely
    if flags and not classes:
        blank = [column for column in spare if column.title and not any(column.cells)]
        # Where blank means no, a label that no image has is an empty column.
        uses_blanks = any("" in column.cells for column in flags) and len(flags) > 1
        return flags + [c for c in blank if uses_blanks and not _REMARK_TITLE.fullmatch(c.word)]
    if len(classes) == 1 and not flags:
        return classes
    option = f"{_OPTION}, with commas between 0/1 columns," if len(flags) > 1 else _OPTION
    raise table.doubt(
        "has several columns that could be the labels", flags + classes or likely, option
    )


def _is_flag(column: Column) -> bool:
    """Mostly yes or no. The odd other value is then refused, and does not hide the column."""
    marks = [cell.casefold() for cell in column.cells if cell]
    return sum(mark in _YES or mark in _NO or mark == "-1" for mark in marks) >= 0.8 * len(marks)


def _is_categorical(column: Column) -> bool:
    values = [cell for cell in column.cells if cell]
    return 2 * len(values) > len(column.cells) and 1 < len(set(values)) < 0.8 * len(values)


def _from_flags(table: Table, columns: list[Column]) -> Labels:
    by_row: list[list[str]] = [[] for _ in table.rows]
    names = [class_name(column.title) for column in columns]
    for name, column in zip(names, columns, strict=True):
        for labels, row, cell in zip(by_row, table.rows, column.cells, strict=True):
            mark = cell.casefold().removesuffix(",0")
            if mark in _YES:
                labels.append(name)
            elif mark not in _NO:
                raise InputError(
                    f'{table.path}, row {row.number}: "{name}" holds "{cell}". Make it 0 or 1, or '
                    f"pass {_OPTION} with the label columns, with commas between them."
                )
    # One mark in every row is a single label, written one-hot.
    multi_label = any(len(labels) != 1 for labels in by_row)
    return Labels([_distinct(labels) for labels in by_row], multi_label, natural_order(names))


def _from_cells(table: Table, column: Column, separator: str | None) -> Labels:
    cells = column.cells
    if separator is None and all(re.fullmatch(r"\[.*\]", cell) for cell in cells if cell):
        # Lists, as pandas and JSON write them.
        cells, separator = [re.sub(r"""[\[\]'"]""", "", cell) for cell in cells], ","
    if separator is None:
        separators = [mark for mark in _SEPARATORS if _separates(table, mark, cells)]
    else:
        separators = [] if separator in ("", "none") else [separator]
    pattern = "|".join(map(re.escape, separators))
    by_row = [_distinct(re.split(pattern, cell) if separators else [cell]) for cell in cells]
    return Labels(_spelled_alike(by_row), multi_label=bool(separators))


def _spelled_alike(by_row: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Give "Cat", "cat" and "cat." their commonest spelling. In "A" or "Aa", case is the point."""
    usual: dict[str, str] = {}
    spelling = {}
    for name, _ in Counter(name for names in by_row for name in names).most_common():
        bare = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        spelling[name] = usual.setdefault(bare, name) if len(bare) > 2 else name
    return [tuple(sorted({spelling[name] for name in names})) for names in by_row]


def _separates(table: Table, mark: str, cells: list[str]) -> bool:
    """Whether a mark divides labels, as in "sea, sunset", and not a name, as in "apple, ripe"."""
    values = {class_name(cell) for cell in cells if cell}
    compound = natural_order(value for value in values if mark in value)
    known = [value for value in compound if values & set(map(class_name, value.split(mark)))]
    if 0 < 2 * len(known) < len(compound):
        raise InputError(
            f'In {table.path}, "{mark}" may divide labels or belong to their names, as in '
            f"{some_of(known[:2])}. Pass --label-separator '{mark}' or --label-separator none."
        )
    return bool(known)


def _distinct(parts: list[str]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, map(class_name, parts)))))
