"""Read the labels that are written in a cell: a name, names with a mark between, or JSON."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from densenet_keras.data.examples import class_name, natural_order, some_of
from densenet_keras.data.options import NONE
from densenet_keras.data.tables.table import Column, Table
from densenet_keras.errors import InputError

_MARKS = "|,;"
_STRUCTURED = re.compile(r"\[.*\]|\{.*\}|\(['\"].*\)", re.DOTALL)
_LABEL_KEY = re.compile(r"(?i)\w*(label|class|tag|choice|categor(y|ie)|taxonomy)e?s?(_?name)?|name")
_SPACED_LIST = re.compile(r"\[\s*('[^']*'\s+)+'[^']*'\s*\]")


def read_tags(
    table: Table, column: Column, separator: str | None
) -> tuple[dict[str, tuple[str, ...]], str]:
    """The labels in each different cell, and what divided them, if anything, in words."""
    values = sorted(column.values)
    parts = {value: [value] for value in values}
    how = ""
    if separator is None and any(map(_STRUCTURED.fullmatch, values)):
        parts, how = {value: _parsed(table, column, value) for value in values}, "as lists"
    elif separator not in ("", NONE):
        marks = [separator] if separator else [m for m in _MARKS if _divides(table, m, values)]
        marks = marks or [" "] * _spaces_divide(table, column)
        if marks:
            pattern = "|".join(r"\s+" if mark == " " else re.escape(mark) for mark in marks)
            parts = {value: re.split(pattern, value) for value in values}
            how = "divided by " + ("spaces" if marks == [" "] else some_of(marks))
    if _are_vectors(parts.values()):
        parts = {v: [str(i) for i, bit in enumerate(own) if bit == "1"] for v, own in parts.items()}
        how = "as a 0 or 1 for each class"
    names = {value: [*filter(None, map(class_name, own))] for value, own in parts.items()}
    spelling = usual_spellings(name for cell in column.cells if cell for name in names[cell])
    tags = {value: tuple(sorted({spelling[name] for name in own})) for value, own in names.items()}
    return tags | {"": ()}, how


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """Give "Cat", "cat" and "cat." their commonest spelling. In "A" or "Aa", case is the point."""
    usual: dict[str, str] = {}
    spelling = {}
    for name, _ in Counter(names).most_common():
        bare = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        spelling[name] = usual.setdefault(bare, name) if len(bare) > 2 else name
    return spelling


def _are_vectors(rows: Iterable[list[str]]) -> bool:
    shapes = {(len(row), set(row) <= {"0", "1"}) for row in rows}
    return len(shapes) == 1 and all(length > 1 and is_bits for length, is_bits in shapes)


def _divides(table: Table, mark: str, values: list[str]) -> bool:
    """Whether a mark divides labels, as in "sea, sunset", and not a name, as in "apple, ripe"."""
    parts = [[*map(class_name, value.split(mark))] for value in values]
    alone = {own[0] for own in parts if len(own) == 1}
    compound = [own for own in parts if len(own) > 1]
    known = [own for own in compound if alone.intersection(own)]
    if _recombination(parts) > 1 or _are_vectors(parts):
        return True
    if 0 < 2 * len(known) < len(compound):
        raise _doubt(table, mark, known)
    return bool(known)


def _spaces_divide(table: Table, column: Column) -> bool:
    """Whether spaces divide labels, as in "rust scab", and not a name, as in "red oak"."""
    parts = [value.split() for value in column.values]
    alone = {own[0] for own in parts if len(own) == 1}
    compound = [own for own in parts if len(own) > 1]
    if not compound:
        return False
    uses = Counter(word for own in parts for word in set(own))
    known = [own for own in compound if alone.issuperset(own)]
    shared = [own for own in compound if any(uses[word] > 1 for word in own)]
    # Those who divide by spaces join the words of one label with underscores.
    is_joined = 2 * len(shared) > len(compound) and any("_" in w and uses[w] > 1 for w in uses)
    is_tagged = bool(shared) and "tags" in column.words
    is_plural = column.word.endswith(("labels", "tags", "classes", "ids"))
    if (
        all(word.isdigit() for word in uses)
        or (2 * len(known) > len(compound) and (len(known) > 1 or is_plural))
        or _recombination(parts) > 1.5
        or (is_tagged and (is_joined or max(map(len, parts)) > 2))
        or (is_plural and is_joined)
    ):
        return True
    is_near = bool(known) and (2 * len(known) >= len(compound) or is_plural)
    if is_near or is_tagged or _recombination(parts) > 1:
        raise _doubt(table, " ", known or shared)
    return False


def _recombination(parts: list[list[str]]) -> float:
    """Different cells for each different part. Tags make many cells, of many lengths, from few."""
    if len({len(own) for own in parts if len(own) > 1}) < 2:
        return 0
    return len(parts) / len({part for own in parts for part in own})


def _doubt(table: Table, mark: str, examples: list[list[str]]) -> InputError:
    shown = some_of(natural_order(mark.join(own) for own in examples)[:2])
    return InputError(
        f'In {table.name}, "{mark}" may divide labels or belong to their names, as in {shown}. '
        f"Pass --label-separator '{mark}' or --label-separator none."
    )


def _parsed(table: Table, column: Column, cell: str) -> list[str]:
    """The labels in a list or a dict, as JSON, Python or NumPy writes it."""
    if not _STRUCTURED.fullmatch(cell):
        return [cell]
    if _SPACED_LIST.fullmatch(cell):  # Python would join these strings into one.
        return re.findall(r"'([^']*)'", cell)
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            value = parse(cell)
            break
    else:
        bare = re.sub(r"""['"]""", "", cell[1:-1]).strip()
        return re.split(r"\s+" if re.fullmatch(r"[\d\s]+", bare) else ",", bare)
    try:
        return _names_in(value)
    except LookupError as error:
        raise InputError(
            f"{table.place_of(column, cell)}: it is unclear which part of {cell[:120]} is the "
            "label. Write a list of names, or pass --label-column with another column."
        ) from error


def _names_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        inner = [part for key, part in value.items() if _LABEL_KEY.fullmatch(str(key))]
        if not inner and all(part in (0, 1) for part in value.values()):
            return [str(key) for key, part in value.items() if part]
        if len(inner or value) != 1:
            raise LookupError
        value = inner or list(value.values())
    if isinstance(value, list | tuple | set):
        return [name for part in value for name in _names_in(part)]
    is_whole = isinstance(value, bool) or (isinstance(value, float) and value.is_integer())
    return [] if value is None else [str(int(value) if is_whole else value)]
