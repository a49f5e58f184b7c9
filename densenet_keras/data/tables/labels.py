"""Read each row's labels: from a cell, from a 0/1 column for each, or from the path."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress

from densenet_keras.data.examples import class_name, natural_order, some_of
from densenet_keras.data.names import vocabulary
from densenet_keras.data.options import NONE, DataOptions
from densenet_keras.data.paths import captured, counted
from densenet_keras.data.tables.label_columns import OPTION, has_boxes, is_titled
from densenet_keras.data.tables.table import NO, UNCERTAIN, YES, Column, Table, mark
from densenet_keras.data.tables.tags import read_tags
from densenet_keras.errors import InputError

type Names = tuple[str, ...]

_RATER_WORDS = vocabulary("annotator rater reader worker reviewer labeler labeller user")
_PRESENCE_TITLES = ("confidence", "present", "value")
# Up to this share of rows without a mark, or of files with two labels, is taken for a slip.
_BLANK_SLIPS = 0.1
_DOUBLE_SLIPS = 0.05
_DOUBLES_MEANT = 0.2
_UNCERTAIN_READ = {
    "no": "-1 is read as no.",
    "yes": "-1 is read as yes.",
    "ignore": "-1 is read as unknown, and is left out of the loss and the scores.",
}


@dataclass
class Labels:
    by_row: list[Names]
    origin: str
    multi_label: bool = False
    # Known only for 0/1 columns, where a class may have no image.
    class_names: list[str] | None = None
    ignored: list[Names] | None = None
    columns: Sequence[Column] = ()
    notes: list[str] = field(default_factory=list)


def labels_in_paths(pattern: str, paths: Sequence[str]) -> Labels:
    names = map(class_name, captured("--label-pattern", pattern, paths))
    by_row: list[Names] = [(name,) if name else () for name in names]
    return Labels(by_row, f"the pattern '{pattern}' in the paths")


def read_labels(table: Table, columns: list[Column], options: DataOptions) -> Labels:
    if len(columns) > 1:
        labels = _from_flags(table, columns, options.uncertain)
    elif _is_one_finding(table, columns[0], options):
        labels = _from_one_flag(table, columns[0], options.uncertain)
    else:
        labels = _from_cells(table, columns[0], options)
    labels.columns = columns
    labels.origin += f" of {table.name}"
    if len(set(table.files)) < len(table.files) and not labels.ignored:
        return _gathered(table, labels, options.label_separator)
    return labels


def _from_flags(table: Table, columns: list[Column], uncertain: str | None) -> Labels:
    names = [class_name(column.title) for column in columns]
    meanings, notes = _meanings(table, columns, uncertain)

    def marked(meaning: str) -> list[Names]:
        is_marked = {cell: own == meaning for cell, own in meanings.items()}
        rows = zip(*(map(is_marked.get, column.cells) for column in columns), strict=True)
        return [*map(cache(lambda marks: tuple(sorted(set(compress(names, marks))))), rows)]

    by_row = marked("yes")
    ignored = marked("ignore") if "ignore" in meanings.values() else None
    multi_label = bool(ignored) or _is_multi_label(by_row)
    origin = f"the 0/1 columns {some_of(names, 20)}"
    return Labels(by_row, origin, multi_label, natural_order(names), ignored, notes=notes)


def _is_multi_label(by_row: list[Names]) -> bool:
    """One mark in nearly every row, and never two, is a single label written one-hot."""
    has_several = any(len(names) > 1 for names in by_row)
    return has_several or by_row.count(()) > _BLANK_SLIPS * len(by_row)


def _meanings(
    table: Table, columns: list[Column], uncertain: str | None
) -> tuple[dict[str, str], list[str]]:
    """Whether each different cell says "yes", "no" or "ignore", and a note on -1."""
    marks = {cell: mark(cell) for column in columns for cell in set(column.cells)}
    if uncertain is None and NO.isdisjoint(marks.values()):
        uncertain = "no"  # Nothing else is left to say no.
    known = dict.fromkeys(YES, "yes") | dict.fromkeys(NO, "no")
    known |= {UNCERTAIN: uncertain} if uncertain else {}
    for column in columns:
        odd = {cell for cell in column.values if marks[cell] not in known}
        if odd:
            cell = next(filter(odd.__contains__, column.cells))
            remedy = (
                "Say what -1 means with --uncertain no, yes or ignore."
                if marks[cell] == UNCERTAIN
                else f"Make it 0 or 1, or pass {OPTION} with the label columns, with commas."
            )
            raise InputError(
                f'{table.place_of(column, cell)}: "{column.title}" holds "{cell}". {remedy}'
            )
    notes = [_UNCERTAIN_READ[uncertain]] if uncertain and UNCERTAIN in marks.values() else []
    notes += ["A blank is read as 0."] * ("" in marks)
    return {cell: known[own] for cell, own in marks.items()}, notes


def _is_one_finding(table: Table, column: Column, options: DataOptions) -> bool:
    """Whether a lone column is a yes or no in which a blank or -1 is no class of its own."""
    marks = set(map(mark, set(column.cells)))
    if options.label_separator == NONE or not marks <= YES | NO | {UNCERTAIN}:
        return False
    if options.uncertain:
        return marks <= {"", "0", "1", UNCERTAIN}
    if UNCERTAIN not in marks:
        return "" in marks and len(marks) == 2 and not YES.isdisjoint(marks)
    # With no blanks and no others like it, -1, 0 and 1 may well be three classes.
    has_peers = any(c.is_flag and UNCERTAIN in c.values for c in table.columns if c is not column)
    return ("" in marks and not is_titled(column)) or ("0" in marks and has_peers)


def _from_one_flag(table: Table, column: Column, uncertain: str | None) -> Labels:
    meanings, notes = _meanings(table, [column], uncertain)
    names: dict[str, Names] = {"yes": ("1",), "no": ("0",), "ignore": ()}
    by_row = [names[meanings[cell]] for cell in column.cells]
    return Labels(by_row, f'the 0/1 column "{column.title}"', notes=notes)


def _from_cells(table: Table, column: Column, options: DataOptions) -> Labels:
    tags, how = read_tags(table, column, options.label_separator)
    notes = []
    if UNCERTAIN in tags and options.uncertain == "ignore":
        tags[UNCERTAIN], notes = (), [_UNCERTAIN_READ["ignore"]]
    elif UNCERTAIN in tags and len(column.values) > 2:
        notes = ["-1 is read as a class. If it means unknown, pass --uncertain ignore."]
    by_row = [tags[cell] for cell in column.cells]
    multi_label = how.startswith("divided") or (bool(how) and _is_multi_label(by_row))
    origin = f'the column "{column.title}"' + (f", {how}," if how else "")
    return Labels(by_row, origin, multi_label, notes=notes)


def _gathered(table: Table, labels: Labels, separator: str | None) -> Labels:
    """Give a file that has a row for each of its labels all of them, unless that is a slip."""
    absent = [c for c in table.columns if c.word in _PRESENCE_TITLES and c.values == {"0", "1"}]
    absent = [column for column in absent if column not in labels.columns]
    named: dict[str, set[str]] = defaultdict(set)
    present: dict[str, set[str]] = defaultdict(set)
    for row, (file, names) in enumerate(zip(table.files, labels.by_row, strict=True)):
        named[file].update(names)
        present[file].update(() if absent and absent[0].cells[row] == "0" else names)
    doubles = [file for file, names in named.items() if len(names) > 1]
    share = len(doubles) / len(named)
    # Rows that already hold several labels each are whole answers, and may contradict each other.
    if not doubles or separator == NONE or any(len(names) > 1 for names in labels.by_row):
        return labels
    if not (separator or absent or has_boxes(table)):
        if len(doubles) == 1 or share <= _DOUBLE_SLIPS:
            return labels
        raters = (c for c in table.columns if _RATER_WORDS.intersection(c.words))
        if share < _DOUBLES_MEANT or any(len(column.values) > 1 for column in raters):
            raise InputError(
                f"{table.name} gives {counted(len(doubles), 'file')} different labels on different "
                f"rows, as {some_of(sorted(named[doubles[0]]))} for {doubles[0]}. Pass "
                "--label-separator '|' if an image has all of its rows' labels, or "
                "--label-separator none if the rows disagree."
            )
    notes = [f'A row whose "{column.title}" is 0 gives no label.' for column in absent[:1]]
    return replace(
        labels,
        by_row=[tuple(sorted(present[file])) for file in table.files],
        origin=f"{labels.origin}, with a row for each label",
        multi_label=bool(separator) or _is_multi_label([*map(tuple, present.values())]),
        notes=labels.notes + notes,
    )
