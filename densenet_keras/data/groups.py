"""Find the images that show the same patient or object, where no column of a table says so."""

import re
from collections.abc import Hashable, Sequence

from densenet_keras.data.examples import Listing, Problem
from densenet_keras.data.names import vocabulary
from densenet_keras.data.options import NONE, DataOptions
from densenet_keras.data.paths import captured
from densenet_keras.images.dicom import patient_of
from densenet_keras.images.listing import IMAGE_SUFFIXES

PERSON_WORDS = vocabulary(
    "patient subject participant person individual donor volunteer proband pid mrn"
)
# These belong to one person, so a person's id comes first.
PIECE_WORDS = vocabulary(
    "lesion case study exam accession series specimen biopsy slide wsi video clip sequence "
    "animal plant observation wafer group"
)
_IDS_IN_PATHS = (
    r"(?<![a-z])((?:patient|subject|participant|person|donor|sub)[-_ ]?(?:id)?[-_ ]?\d+)",
    r"(?<![a-z])((?:lesion|case|specimen|slide|video)[-_ ]?(?:id)?[-_ ]?\d+)",
    r"(?<![^/])(\d+)[-_](?:left|right)\.\w+$",  # Paired organs.
)
_NOT_DICOM = tuple(IMAGE_SUFFIXES - {".dcm", ".dicom"})
_TURN_OFF = "--group-column none turns this off"


def add_groups(listing: Listing, paths: Sequence[str], options: DataOptions) -> None:
    """Group the examples, whose `paths` start from the data's folder, unless they have groups."""
    if options.group_pattern:
        groups = captured("--group-pattern", options.group_pattern, paths)
        set_groups(listing, groups, f"the pattern '{options.group_pattern}' in the paths")
    elif not listing.groups_from and options.group_column != NONE:
        patients = [_patient_of(example.image) for example in listing.examples]
        if len(set(filter(None, patients))) > 1:  # Anonymisers may give every file one id.
            set_groups(listing, patients, f"the patient id in the DICOM files ({_TURN_OFF})")
        else:
            _guess_from_paths(listing, paths)


def set_groups(listing: Listing, groups: Sequence[str], origin: str) -> None:
    listing.groups_from = origin
    listing.examples = [
        example._replace(group=group.casefold() or None)
        for example, group in zip(listing.examples, groups, strict=True)
    ]
    if blank := [example for example in listing.examples if example.group is None]:
        message = f"It has no group, and counts as one of its own ({len(blank):,} do so)."
        listing.problems.append(Problem(blank[0].name, "no_group", message))


def guess_groups(listing: Listing, groups: Sequence[str], origin: str) -> bool:
    """Use ids that repeat, unless they are the classes, as when people are to be recognised."""
    labels = [example.labels for example in listing.examples]
    is_usable = repeats(groups) and not one_to_one(groups, labels)
    if is_usable:
        set_groups(listing, groups, f"{origin} ({_TURN_OFF})")
    return is_usable


def repeats(ids: Sequence[str]) -> bool:
    """Whether there are several ids, and some image shares its id with another."""
    named = [one.casefold() for one in ids if one]
    return 1 < len(set(named)) < len(named)


def one_to_one(first: Sequence[Hashable], second: Sequence[Hashable]) -> bool:
    """Whether two lists say the same thing, perhaps in other words."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def _guess_from_paths(listing: Listing, paths: Sequence[str]) -> None:
    sample = paths[:: len(paths) // 1000 + 1]
    for pattern in (re.compile(text, re.IGNORECASE) for text in _IDS_IN_PATHS):
        if 2 * sum(bool(pattern.search(path)) for path in sample) > len(sample):
            ids = [match[1] if match else "" for match in map(pattern.search, paths)]
            if guess_groups(listing, ids, "the numbered patient or case in the paths"):
                return


def _patient_of(image: object) -> str:
    if not isinstance(image, str) or image.lower().endswith(_NOT_DICOM):
        return ""
    return patient_of(image) or ""
