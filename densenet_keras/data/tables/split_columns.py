"""Find the column that says which split a row belongs to."""

import re
from collections.abc import Sequence

from densenet_keras.data.examples import SPLITS, some_of, split_named
from densenet_keras.data.names import is_storage, split_in
from densenet_keras.data.tables.table import NO, YES, Column, Table, mark
from densenet_keras.errors import InputError

_SURE_TITLE = re.compile(r"(data|dataset|eval|traintest|trainval|trainvaltest)?(split|partition)")
_LOOSE_TITLE = re.compile(r"(data|sub|image)?set(type|name)?|usage|use|phase|stage|mode|purpose")
_FLAG_TITLE = re.compile(
    r"(?P<is>is|in|for)?(?P<split>train(ing)?|test(ing)?|val(id(ation)?)?)(set|image|img|data)?"
)
_BY_NUMBER = dict(zip("012", SPLITS, strict=True))
_TURN_OFF = "or pass --split-column none to ignore the column"


def may_hold_splits(column: Column) -> bool:
    """Whether the title or the cells speak of splits."""
    if title := _FLAG_TITLE.fullmatch(column.word):
        return bool(title["is"]) and column.is_flag
    if len(column.values) > 12:
        return False
    splits = {split_in(value) if is_storage(value) else None for value in column.values}
    is_plain = None not in splits and "train" in splits and len(splits) > 1
    is_worded = any(map(split_in, column.values))
    # An unknown third word must not hide a column that has the other two.
    is_near = {"train", "test"} <= splits or {"train", "validation"} <= splits
    return bool(
        is_plain
        or (is_near and len(column.values) <= 4)
        or (_SURE_TITLE.fullmatch(column.word) and len(column.values) > 1)
        or (
            is_worded
            and (_SURE_TITLE.fullmatch(column.word) or _LOOSE_TITLE.fullmatch(column.word))
        )
    )


def read_splits(
    table: Table, spare: Sequence[Column], wanted: str | None, has_own_labels: bool
) -> tuple[list[str], list[Column]]:
    """Each row's split, and the columns that gave them. Both are empty if there is none.

    A bare "test" column of 0 and 1 counts only if `has_own_labels`; else it may be a label.
    """
    if wanted:
        columns = [table.column(wanted, "--split-column")]
    else:
        columns = [
            column
            for column in spare
            if may_hold_splits(column) or (has_own_labels and _is_bare_flag(column))
        ]
    readings = [_splits_of(table, column, bool(wanted)) for column in columns]
    if all(column.is_flag for column in columns):  # is_valid beside is_test.
        return [max(row, key=SPLITS.index) for row in zip(*readings, strict=True)], columns
    if any(reading != readings[0] for reading in readings):
        raise table.doubt("has several columns of splits", columns, "--split-column")
    return readings[0], columns


def _is_bare_flag(column: Column) -> bool:
    is_titled = bool(_FLAG_TITLE.fullmatch(column.word)) and column.word != "valid"
    return is_titled and column.is_flag and len(set(column.cells)) == 2


def _splits_of(table: Table, column: Column, is_named: bool) -> list[str]:
    title = _FLAG_TITLE.fullmatch(column.word)
    if title and set(map(mark, column.values)) <= YES | NO:
        marked = split_named(title["split"]) or "train"
        other = "test" if marked == "train" else "train"
        splits = [marked if mark(cell) in YES else other for cell in column.cells]
        if title["split"] == "valid" and 2 * splits.count(marked) > len(splits) and not is_named:
            raise InputError(
                f'In {table.name}, "{column.title}" is true of most rows, so it may not mean the '
                f"validation split. Pass --split-column '{column.title}' if it does, {_TURN_OFF}."
            )
        return splits
    if column.values <= _BY_NUMBER.keys():
        if not is_named:
            raise InputError(
                f'In {table.name}, "{column.title}" holds {some_of(sorted(column.values))}. Pass '
                f"--split-column '{column.title}' if 0 is train, 1 validation and 2 test, "
                f"{_TURN_OFF}."
            )
        return [_BY_NUMBER.get(cell, "train") for cell in column.cells]
    named = {value: split_in(value) for value in column.values} | {"": "train"}
    if odd := next((cell for cell in column.cells if named[cell] is None), None):
        raise InputError(
            f'{table.place_of(column, odd)}: "{odd}" in the column "{column.title}" is not a '
            f"split. Write train, val or test, {_TURN_OFF}."
        )
    return [named[cell] or "train" for cell in column.cells]
