"""Choose the reader for a source."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from densenet_keras.data.dataset import Dataset
from densenet_keras.data.examples import (
    Listing,
    class_name,
    natural_order,
    some_of,
    split_named,
)
from densenet_keras.data.sources import arrays, folders, tf_data, tfds
from densenet_keras.data.tables import TABLE_SUFFIXES, TableOptions, read_table
from densenet_keras.errors import InputError


def load_dataset(
    source: Any,
    *,
    image_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    label_separator: str | None = None,
    group_column: str | None = None,
    root: str | os.PathLike | None = None,
    class_names: Sequence[str] | None = None,
) -> Dataset:
    """List labelled images, without decoding them.

    >>> data = load_dataset("photos/")
    >>> data = load_dataset("labels.csv", group_column="patient")
    >>> data = load_dataset({"train": (images, labels), "test": (more_images, more_labels)})

    Args:
        source: A folder of class folders, a CSV, TSV or xlsx table, "tfds:NAME", a pair of
            images and labels, a `tf.data.Dataset`, or a dict of those by split name.
        image_column: The column that names the image files.
        label_column: The column of labels, or several 0/1 columns.
        label_separator: What divides the labels in one cell, or "none" to keep cells whole.
        group_column: Images that share a value here, such as a patient, stay in one split.
        root: The folder that a table's paths start from, or TensorFlow Datasets' data folder.
        class_names: The classes in order. Integer labels in arrays are positions in it.
    """
    options = TableOptions(image_column, label_column, label_separator, group_column, root)
    names = None if class_names is None else [class_name(name) for name in class_names]
    if names and len(set(names)) < len(names):
        raise InputError(f"class_names repeats a name: {some_of(names)}. Give each class once.")
    read = _read_splits if isinstance(source, Mapping) else _read
    listing = read(source, options, names)
    listing.class_names = names or listing.class_names
    return Dataset(listing, options._asdict())


def _read(source: Any, options: TableOptions, class_names: list[str] | None) -> Listing:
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
    if options.given():
        raise InputError(
            f"{options.given()[0]} applies to tables, and {path or 'this data'} is not one. Give "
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
    sources: Mapping[str, Any], options: TableOptions, class_names: list[str] | None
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
