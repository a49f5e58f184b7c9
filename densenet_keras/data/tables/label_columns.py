"""Choose the column, or the 0/1 columns, that hold a table's labels."""

import re
from collections.abc import Sequence

from densenet_keras.data.groups import one_to_one
from densenet_keras.data.names import vocabulary
from densenet_keras.data.tables.group_columns import may_hold_groups
from densenet_keras.data.tables.split_columns import may_hold_splits
from densenet_keras.data.tables.table import Column, Table
from densenet_keras.errors import InputError

OPTION = "--label-column"
_LABEL_TITLE = re.compile(
    r"(finding|class|image|true)?"
    r"(label|tag|target|class|classe|category|categorie|diagnosis|dx|finding|choice|groundtruth)s?"
    r"(name|(?P<number>id|idx|index|no|number|code))?s?"
)
# These often name the labels, but as often a column beside them.
_SUBJECT_WORDS = vocabulary(
    "label class category target diagnosis species breed variety level grade severity type kind "
    "disease defect condition emotion attribute landmark quality status outcome"
)
# Columns that describe an image, and are labels only when nothing else could be.
_REMARK_TITLE = re.compile(
    r"(note|comment|remark|description|caption|text|source|url|author|photographer|annotator"
    r"|licen[sc]e|camera|(image|file)?(width|height|size|format)|(patient)?(age|sex|gender)"
    r"|ageapprox|k?fold|index|unnamed\d*|.*date|.*time|timestamp|(created|updated)at|confidence"
    r"|view(position)?|frontallateral|appa|projection|modality|unlabell?ed"
    r"|(image|file|sample)?count|total|(n|num|numberof)(image|file|sample))s?"
)
_BOX_TITLE = re.compile(r"(roi|b?box)?([xy](min|max|\d)?|[wh])|b?box.*")
_ENOUGH_TO_REPEAT = 20


def label_columns(
    table: Table, spare: Sequence[Column], wanted: str | Sequence[str] | None
) -> list[Column]:
    """`spare` holds the columns that have no other part to play."""
    if wanted:
        return [table.column(title, OPTION) for title in titles_in(table, wanted)]
    filled = [column for column in spare if column.title and column.values]
    if not filled:
        raise InputError(
            f"{table.name} has no column of labels. Add one beside the file names, or pass "
            "--label-pattern if the paths hold them."
        )
    if titled := [column for column in filled if _LABEL_TITLE.fullmatch(column.word)]:
        return [_best_titled(table, titled, filled)]
    # A lone column can only be the labels, be it "age" or "individual_id".
    likely = _likely(filled) or [c for c in filled if len(filled) == 1 and not _is_splits(c)]
    flags = [column for column in likely if column.is_flag]
    classes = [column for column in likely if not column.is_flag and _is_categorical(column)]
    if len(likely) == 1 and not _never_repeats(likely[0]):
        return likely
    # Such as "majority vote label", or a "y" that is no coordinate and no letter among others.
    called = [c for c in flags + classes if c.word == "y"]
    called += [c for c in flags + classes if c.words[-1:] == ("label",) and flags in ([], [c])]
    rivals = [c for c in filled if hints_at_labels(c) or len(c.word) == 1]
    if len(called) == 1 and rivals == called:
        return called
    if flags and not classes:
        # Where blank means no, a label that no image has is an empty column.
        uses_blanks = any("" in column.cells for column in flags) and len(flags) > 1
        blank = [column for column in spare if column.title and not column.values]
        return flags + (_likely(blank) if uses_blanks else [])
    named = [column for column in classes if not column.is_numeric]
    # Numbers without a title, beside names, are boxes or codes.
    if len(named) == 1 and not any(column.words for column in likely):
        return named
    if classes and not flags and all(one_to_one(c.cells, classes[0].cells) for c in classes):
        return (named or classes)[:1]
    if not flags and not classes:
        raise table.doubt("has no column that looks like labels", filled, OPTION)
    option = f"{OPTION}, with commas between 0/1 columns," if len(flags) > 1 else OPTION
    raise table.doubt("has several columns that could be the labels", flags + classes, option)


def titles_in(table: Table, wanted: str | Sequence[str]) -> Sequence[str]:
    if not isinstance(wanted, str):
        return wanted
    is_title = any(column.title == wanted for column in table.columns)
    return [wanted] if is_title else wanted.split(",")


def label_evidence(table: Table) -> int:
    """2 if a table says that it holds labels, 1 if a column could hold them, and 0 if none."""
    likely = _likely([column for column in table.columns if column.title and column.values])
    flags = [column for column in likely if column.is_flag and column.words]
    if len(flags) > 1 or any(map(is_titled, likely)):
        return 2
    return int(any(column.is_flag or _is_categorical(column) for column in likely))


def is_titled(column: Column) -> bool:
    return bool(_LABEL_TITLE.fullmatch(column.word))


def hints_at_labels(column: Column) -> bool:
    return is_titled(column) or not _SUBJECT_WORDS.isdisjoint(column.words)


def has_boxes(table: Table) -> bool:
    return any(map(_is_box, table.columns))


def _best_titled(table: Table, titled: list[Column], filled: list[Column]) -> Column:
    """Columns such as class_id and class_name say the same, and names are the more useful."""
    if not all(one_to_one(column.cells, titled[0].cells) for column in titled):
        raise table.doubt("has several columns that could be the labels", titled, OPTION)
    plain = [c for c in titled if (title := _LABEL_TITLE.fullmatch(c.word)) and not title["number"]]
    same = [
        c for c in _likely(filled) if _is_categorical(c) and one_to_one(c.cells, titled[0].cells)
    ]
    return min(plain or [*titled, *filter(hints_at_labels, same)], key=lambda c: c.is_numeric)


def _likely(columns: Sequence[Column]) -> list[Column]:
    def is_other(column: Column) -> bool:
        is_id = column.words[-1:] == ("id",) and not hints_at_labels(column)
        is_role = may_hold_groups(column) or may_hold_splits(column)
        return is_id or is_role or _is_box(column) or bool(_REMARK_TITLE.fullmatch(column.word))

    return [column for column in columns if not is_other(column)]


def _is_splits(column: Column) -> bool:
    return may_hold_splits(column) and not column.is_flag


def _is_box(column: Column) -> bool:
    return bool(_BOX_TITLE.fullmatch(column.word)) and column.is_numeric and not column.is_flag


def _is_categorical(column: Column) -> bool:
    filled = len(column.cells) - column.cells.count("")
    return 2 * filled > len(column.cells) and 1 < len(column.values) < 0.8 * filled


def _never_repeats(column: Column) -> bool:
    return _ENOUGH_TO_REPEAT <= len(column.values) == len(column.cells)
