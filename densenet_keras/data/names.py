"""What the name of a folder, a table or a column says about its contents."""

import re
import unicodedata
from functools import lru_cache

from densenet_keras.data.examples import split_named


def vocabulary(text: str) -> frozenset[str]:
    """The words of a text, and their plurals."""
    return frozenset(word + ending for word in text.split() for ending in ("", "s", "es"))


IMAGE_WORDS = vocabulary("image img picture pic photo jpeg jpg png tif tiff dicom dcm rgb frame")
MASK_WORDS = vocabulary("mask seg segmentation trimap annotation ann label gt ground truth")
# They come before a number in the pieces of one data set, as in "images_part_2".
PART_WORDS = IMAGE_WORDS | vocabulary(
    "part batch chunk shard fold folder split set subset vol volume disk disc archive data dataset "
    "session day week upload download export"
)
_STORAGE_WORDS = (
    PART_WORDS
    | MASK_WORDS
    | vocabulary(
        "file input output raw original processed preprocessed resized cropped augmented copy of "
        "and v list path meta metadata sample example doc asset figure thumbnail preview public "
        "private final unlabeled unlabelled labeled labelled pred prediction stage eval evaluation"
    )
)
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_CAMEL_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_GLUED_SPLIT = re.compile(
    r"\b(train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?)(val|set|data|image|img|label|list)s?\b"
)


@lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    """The words of "seg_train2", "PublicTest" or "trainset", in lower case and without digits."""
    plain = unicodedata.normalize("NFKC", name)
    spaced = re.sub(r"[\W\d_]+", " ", _CAMEL_JOINT.sub(" ", plain).casefold())
    return tuple(_GLUED_SPLIT.sub(r"\1 \2", spaced).split())


def shape_of(path: str) -> str:
    """A path with every digit made 0, so that a million numbered folders are judged once."""
    return path.translate(_DIGITS_TO_ZERO)


def splits_in(name: str) -> set[str]:
    return set(filter(None, map(split_named, words_of(name))))


@lru_cache(4096)
def split_in(name: str) -> str | None:
    """The split that a word of the name stands for. "trainval" is for training."""
    splits = splits_in(name)
    if splits == {"train", "validation"}:
        return "train"
    return splits.pop() if len(splits) == 1 else None


@lru_cache(4096)
def is_storage(name: str) -> bool:
    """Whether a name says only how files are kept, as "test_images" does and "test_tube" not."""
    words = words_of(name)
    return bool(words) and all(word in _STORAGE_WORDS or split_named(word) for word in words)


def is_for_masks(folder: str) -> bool:
    words = words_of(folder)
    return bool(words) and (words[0] in MASK_WORDS or words[-1] in MASK_WORDS)


def is_for_photos(folder: str) -> bool:
    is_plain = is_storage(folder) or not IMAGE_WORDS.isdisjoint(words_of(folder))
    return is_plain and not is_for_masks(folder)


def folded(text: str) -> str:
    """Text without the differences that file systems pass over: case, and how accents are kept."""
    return unicodedata.normalize("NFC", text).casefold()
