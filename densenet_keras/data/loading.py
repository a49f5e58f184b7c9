"""Choose the reader for a source."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from densenet_keras.data.dataset import Dataset
from densenet_keras.data.examples import (
    Listing,
    natural_order,
    some_of,
    split_named,
)
from densenet_keras.data.options import DataOptions, flag
from densenet_keras.data.sources import arrays, folders, tf_data, tfds
from densenet_keras.data.tables import TABLE_SUFFIXES, read_table
from densenet_keras.errors import InputError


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
    sources, names = (source, *more_sources), options.classes
    parts = [
        (_read_splits if isinstance(one, Mapping) else _read)(one, options, names)
        for one in sources
    ]
    listing = parts[0]
    for part in parts[1:]:
        listing.source += f", {part.source}"
        listing.examples += part.examples
        listing.problems += part.problems
        listing.multi_label |= part.multi_label
        listing.class_names = None
    listing.class_names = names or listing.class_names
    locations = [*map(_location, sources)]
    listing.locations = locations if all(locations) else []
    listing.options = options.anchored().given()
    return Dataset(listing, listing.options)


def _location(source: Any) -> str | dict[str, Any] | None:
    """A source as it can be stored and found again, or None if it lives in memory."""
    if isinstance(source, Mapping):
        by_split = {name: _location(part) for name, part in source.items()}
        return by_split if all(by_split.values()) else None
    if isinstance(source, str) and source.startswith(tfds.PREFIX):
        return source
    is_path = isinstance(source, str | os.PathLike)
    return str(Path(source).expanduser().absolute()) if is_path else None


def _read(source: Any, options: DataOptions, class_names: list[str] | None) -> Listing:
    if isinstance(source, str) and source.startswith(tfds.PREFIX):
        return tfds.read_tfds(source, options)
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and not path.exists():
        raise InputError(f"{path} does not exist. Give a folder of class folders or a table.")
    if path and path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return read_table(path, options)
    if path and not path.is_dir():
        raise InputError(
            f"{path} is neither a folder nor a table. Unpack it if it is an archive, or save it "
            "as .csv, .tsv or .xlsx."
        )
    if given := [flag(name) for name in options.given() if name != "class_names"]:
        raise InputError(
            f"{given[0]} applies to tables, and {path or 'this data'} is not one. Give "
            "the table's path, or leave the option out."
        )
    if path:
        return folders.read_folder(path)
    if hasattr(source, "element_spec"):
        return tf_data.read_tf_data(source, class_names)
    if isinstance(source, tuple | list) and len(source) == 2:
        return arrays.read_arrays(source[0], source[1], class_names)
    raise InputError(
        f'A {type(source).__name__} is not a data source. Pass a folder, a table, "tfds:NAME", '
        "(images, labels), a tf.data.Dataset, or a dict of those by split name."
    )


def _read_splits(
    sources: Mapping[str, Any], options: DataOptions, class_names: list[str] | None
) -> Listing:
    parts = [(split_named(name), _read(one, options, class_names)) for name, one in sources.items()]
    merged = Listing(", ".join(f"{split}: {part.source}" for split, part in parts), [])
    for split, part in parts:
        if split is None or any(example.split != "train" for example in part.examples):
            raise InputError(
                f'The keys must be "train", "validation" or "test", each with data that has no '
                f"splits of its own; {part.source}, among {some_of(sources)}, does not fit."
            )
        for example in part.examples:
            # Arrays are named by position, which repeats from split to split.
            is_file = isinstance(example.image, str)
            name = example.name if is_file else f"{split} {example.name}"
            merged.examples.append(
                example._replace(name=name, key=f"{split}/{example.key}", split=split)
            )
        merged.multi_label |= part.multi_label
        merged.problems += part.problems
    orders = [part.class_names for _, part in parts if part.class_names]
    if orders:
        found = natural_order(label for example in merged.examples for label in example.labels)
        merged.class_names = list(dict.fromkeys(name for o in (*orders, found) for name in o))
    return merged
