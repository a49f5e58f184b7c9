"""Choose the reader for each source."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from densenet_keras.data.dataset import Dataset
from densenet_keras.data.examples import Listing
from densenet_keras.data.groups import add_groups
from densenet_keras.data.merging import merge_sources, merge_splits
from densenet_keras.data.options import NONE, DataOptions, flag
from densenet_keras.data.sources import arrays, folders, tf_data, tfds
from densenet_keras.data.tables.reading import read_table
from densenet_keras.data.tables.sheets import TABLE_SUFFIXES, is_frame
from densenet_keras.errors import InputError

_TABLE_OPTIONS = (
    *("image_column", "label_column", "label_separator", "uncertain"),
    *("split_column", "group_column", "root"),
)
_NOT_FOR_TFDS = (
    *("label_separator", "label_pattern", "uncertain"),
    *("split_column", "group_pattern", "exclude"),
)


def load_dataset(
    source: Any,
    *more_sources: Any,
    image_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    label_separator: str | None = None,
    label_pattern: str | None = None,
    uncertain: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    exclude: str | Sequence[str] | None = None,
    root: str | os.PathLike[str] | None = None,
    class_names: Sequence[str] | None = None,
) -> Dataset:
    """List labelled images, without decoding them.

    >>> data = load_dataset("photos/")
    >>> data = load_dataset("labels.csv", group_column="patient")
    >>> data = load_dataset({"train": (images, labels), "test": (more_images, more_labels)})

    Args:
        source: A folder, a table (CSV, TSV, xlsx, JSON Lines, Parquet or a pandas `DataFrame`),
            "tfds:NAME", a pair of images and labels, a `tf.data.Dataset`, or a dict of those by
            split name.
        *more_sources: Further sources, merged with the first by class name.
        image_column: The column that names the image files.
        label_column: The column of labels, or several 0/1 columns.
        label_separator: What divides the labels in one cell, or "none" to keep cells whole.
        label_pattern: A regular expression. Its first bracketed part, found in an image's path
            below the data's folder, is the label.
        uncertain: What -1 means in a 0/1 column: "no", "yes", or "ignore" to leave that label of
            that image out of the loss and the scores.
        split_column: The column that says train, validation or test, or "none".
        group_column: Images that share a value here, such as a patient, stay in one split.
            "none" turns the guess off.
        group_pattern: As `label_pattern`, for the group.
        exclude: Patterns of paths to leave out, such as "*_mask.png".
        root: The folder that a table's paths start from, or TensorFlow Datasets' data folder.
        class_names: The classes in order. Integer labels in arrays are positions in it.
    """
    options = DataOptions(
        image_column=image_column,
        label_column=label_column,
        label_separator=label_separator,
        label_pattern=label_pattern,
        uncertain=uncertain,
        split_column=split_column,
        group_column=group_column,
        group_pattern=group_pattern,
        exclude=exclude,
        root=root,
        class_names=class_names,
    )
    sources = (source, *more_sources)
    listing = merge_sources([_read(one, options) for one in sources])
    if not listing.has_columns:
        _refuse(options, _TABLE_OPTIONS, "tables", listing.source)
    listing.class_names = options.classes or listing.class_names
    locations = [*map(_location, sources)]
    listing.locations = locations if all(locations) else []
    listing.options = options.anchored().given()
    return Dataset(listing)


def _location(source: Any) -> str | dict[str, Any] | None:
    """A source as it can be stored and found again, or None if it lives in memory."""
    if isinstance(source, Mapping):
        by_split = {name: _location(part) for name, part in source.items()}
        return by_split if all(by_split.values()) else None
    if isinstance(source, str) and source.startswith(tfds.PREFIX):
        return source
    is_path = isinstance(source, str | os.PathLike)
    return str(Path(source).expanduser().absolute()) if is_path else None


def _read(source: Any, options: DataOptions) -> Listing:
    if isinstance(source, Mapping):
        return merge_splits({name: _read(part, options) for name, part in source.items()})
    if isinstance(source, str) and source.startswith(tfds.PREFIX):
        _refuse(options, _NOT_FOR_TFDS, "folders and tables", source)
        return tfds.read_tfds(source, options)
    if isinstance(source, str | os.PathLike):
        return _read_path(Path(source).expanduser(), options)
    if is_frame(source):
        return read_table(source, options)
    if hasattr(source, "element_spec"):
        listing = tf_data.read_tf_data(source, options.classes)
    elif isinstance(source, tuple | list) and len(source) == 2:
        listing = arrays.read_arrays(source[0], source[1], options.classes)
    else:
        raise InputError(
            f'A {type(source).__name__} is not a data source. Pass a folder, a table, "tfds:NAME", '
            "(images, labels), a tf.data.Dataset, or a dict of those by split name."
        )
    _refuse(options, ("label_pattern", "exclude"), "folders and tables", listing.source)
    add_groups(listing, [example.key for example in listing.examples], options)
    return listing


def _read_path(path: Path, options: DataOptions) -> Listing:
    if path.is_dir():
        return folders.read_folder(path, options)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder of class folders or a table.")
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(
            f"{path} is neither a folder nor a table. Unpack it if it is an archive, or save it "
            "as .csv, .tsv, .xlsx, .jsonl or .parquet."
        )
    return read_table(path, options)


def _refuse(options: DataOptions, names: Sequence[str], applies_to: str, source: str) -> None:
    """An option that would have no effect is a mistake. "none" asks for none, so it is not."""
    for name, value in options.given().items():
        if name in names and value != NONE:
            raise InputError(
                f"{flag(name)} applies to {applies_to}, and not to {source}. Leave it out."
            )
