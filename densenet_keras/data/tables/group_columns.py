"""Find the column that says which images show the same patient or object."""

import re
from collections import defaultdict
from collections.abc import Sequence

from densenet_keras.data.examples import Listing
from densenet_keras.data.groups import (
    PERSON_WORDS,
    PIECE_WORDS,
    add_groups,
    guess_groups,
    one_to_one,
    repeats,
    set_groups,
)
from densenet_keras.data.options import NONE, DataOptions
from densenet_keras.data.tables.table import Column, Table
from densenet_keras.errors import InputError

_OPTION = "--group-column"
_ID_ENDING = r"(?:instance)?(?:id|uid|uuid|identifier|no|nr|num|number|code|key|name|barcode)"
_UNKNOWN = frozenset(("", "-", "?", "-1", "na", "n/a", "nan", "none", "null", "unknown"))
# Fewer different values than this are as likely to be kinds of thing as ids.
_FEW = 5


def may_hold_groups(column: Column) -> bool:
    return _noun(column) is not None


def read_groups(
    listing: Listing, table: Table, spare: Sequence[Column], paths: list[str], options: DataOptions
) -> None:
    """Group the listing's examples, one for each row, by the widest unit that anything names."""
    if options.group_column not in (None, NONE) and listing.has_columns:
        column = table.column(options.group_column or "", _OPTION)
        _refuse_merged_cells(table, column)
        set_groups(listing, _ids(table, column), f'the column "{column.title}"')
        return
    if options.group_pattern or options.group_column == NONE:
        add_groups(listing, paths, options)
        return
    labels = [example.labels for example in listing.examples]
    spare = [
        column
        for column in spare
        if (_noun(column) or _is_id(column)) and not one_to_one(column.cells, labels)
    ]
    people = [column for column in spare if _noun(column) in PERSON_WORDS]
    _guess(listing, table, people)
    add_groups(listing, paths, options)
    _guess(listing, table, [column for column in spare if _noun(column) in PIECE_WORDS])
    if table.folders and not listing.groups_from:
        guess_groups(listing, table.folders, "the folder that each row names")
    if listing.groups_from:
        return
    for column in people:
        if 3 * column.cells.count("") > len(column.cells) and len(column.values) > 1:
            _refuse_merged_cells(table, column)
    listing.notes += [
        f'"{column.title}" repeats, and is not used. If images that share it belong together, '
        f"pass {_OPTION} '{column.title}'."
        for column in spare
        if _is_id(column) and _FEW <= len(column.values) <= 0.8 * len(labels)
    ]


def _guess(listing: Listing, table: Table, columns: list[Column]) -> None:
    repeating = [column for column in columns if repeats(_ids(table, column))]
    if repeating and not listing.groups_from:
        column = _widest(table, repeating)
        _require_ids(table, column)
        guess_groups(listing, _ids(table, column), f'the column "{column.title}"')


def _is_id(column: Column) -> bool:
    return column.words[-1:] == ("id",)


def _noun(column: Column) -> str | None:
    """The "patient" of "Patient ID". Without "id", the cells must not look like answers."""
    words = column.words
    has_id = len(words) > 1 and re.fullmatch(_ID_ENDING, words[-1])
    glued = re.fullmatch(rf"(?:id)?(\w+?)({_ID_ENDING})?", column.word)
    nouns = [*(words[-2:-1] if has_id else ()), column.word, *(glued.groups()[:1] if glued else ())]
    noun = next((noun for noun in nouns if noun in PERSON_WORDS | PIECE_WORDS), None)
    if noun is None or noun != column.word:
        return noun
    if column.is_flag or (noun.endswith("s") and noun != "series"):
        return None
    return noun if noun == "patient" or len(column.values) >= _FEW or _has_ids(column) else None


def _has_ids(column: Column) -> bool:
    return 2 * sum(bool(re.search(r"\d", value)) for value in column.values) > len(column.values)


def _require_ids(table: Table, column: Column) -> None:
    """A "lesion" column may list kinds of lesion, and a "study" column two clinical trials."""
    noun = _noun(column)
    is_wordy = noun == column.word and noun != "patient" and not _has_ids(column)
    if is_wordy or (noun in PIECE_WORDS and len(column.values) < _FEW):
        raise InputError(
            f'In {table.name}, "{column.title}" may say which images show the same {noun}. Pass '
            f"{_OPTION} '{column.title}' to keep those in one split, or {_OPTION} none."
        )


def _widest(table: Table, columns: list[Column]) -> Column:
    """The column whose groups hold those of the others, as a case holds its slides."""
    widest = min(columns, key=lambda column: (column.cells.count(""), len(column.values)))
    for column in columns:
        pairs = {pair for pair in zip(column.cells, widest.cells, strict=True) if all(pair)}
        if len(pairs) > len(column.values):
            raise table.doubt("has several columns that could be groups", columns, _OPTION)
    return widest


def _ids(table: Table, column: Column) -> list[str]:
    """Each row's id. Ids that share a file become one, since the file can be in one split only."""
    ids = ["" if cell.casefold() in _UNKNOWN else cell.casefold() for cell in column.cells]
    if len(set(table.files)) == len(ids):
        return ids
    from scipy.cluster.hierarchy import DisjointSet  # Its import is slow, and seldom needed.

    of_file: dict[str, list[str]] = defaultdict(list)
    for file, one in zip(table.files, ids, strict=True):
        of_file[file] += [one] if one else []
    joined = DisjointSet(ids)
    for first, *others in filter(None, of_file.values()):
        for other in others:
            joined.merge(first, other)
    return [joined[of_file[file][0]] if of_file[file] else "" for file in table.files]


def _refuse_merged_cells(table: Table, column: Column) -> None:
    """If no id repeats, the groups must be in the blanks."""
    named = [cell.casefold() for cell in column.cells if cell]
    if len(set(named)) == len(named) < len(column.cells):
        raise InputError(
            f'{table.place_of(column, "")} has no "{column.title}", and no two rows share one, as '
            f"happens with merged cells. Write each image's group on its own row, or pass "
            f"{_OPTION} none."
        )
