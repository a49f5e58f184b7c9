"""Read TensorFlow Datasets. Images stay in its files, and are fetched one record at a time."""

import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from densenet_keras.data.examples import (
    Example,
    Listing,
    Problem,
    class_name,
    some_of,
    split_named,
)
from densenet_keras.data.options import NONE, DataOptions
from densenet_keras.errors import InputError
from densenet_keras.progress import progress_bar

PREFIX = "tfds:"
# A TFRecord is its length in 8 bytes, a checksum, the data and another checksum.
_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 4

type FetchRecord = Callable[[], bytes]


def read_tfds(source: str, options: DataOptions) -> Listing:
    import tensorflow_datasets as tfds

    builder = _prepared(source, options.root)
    info = builder.info
    # Sequence(ClassLabel), the multi-label feature, passes on its inner feature's attributes.
    labelled = [key for key, feature in info.features.items() if hasattr(feature, "num_classes")]
    pictured = [key for key, f in info.features.items() if isinstance(f, tfds.features.Image)]
    image = _choose(source, info, pictured, options.image_column, "--image-column")
    label = _choose(source, info, labelled, options.label_column, "--label-column")
    group = None
    if options.group_column not in (None, NONE):
        group = _choose(source, info, list(info.features), options.group_column, "--group-column")
    names = [class_name(name) for name in info.features[label].names]
    multi_label = isinstance(info.features[label], tfds.features.Sequence)

    listing = Listing(source, [], multi_label, list(dict.fromkeys(names)))
    listing.labels_from, listing.splits_from = f'the feature "{label}"', "the data set's own"
    listing.groups_from, listing.has_columns = group and f'the feature "{group}"', True
    for own_name, split_info in info.splits.items():
        split, where, unlabelled = split_named(own_name), f"{source}/{own_name}", 0
        if split is None:
            message = "Only the train, validation and test splits are used; this one is left out."
            listing.problems.append(Problem(where, "unused_split", message))
            continue
        with progress_bar(f"Listing {where}", split_info.num_examples) as advance:
            for index, fetch in enumerate(_records(builder, own_name)):
                advance(1)
                features = _parse(fetch())
                codes = features[label].int64_list.value
                if -1 in codes:  # How a withheld label is marked, as in ImageNet's test split.
                    unlabelled += 1
                    continue
                listing.examples.append(
                    Example(
                        f"{where}/{index}",
                        f"{own_name}/{index}",
                        partial(_image_of, fetch, image),
                        tuple(names[code] for code in codes),
                        split,
                        _text_of(features[group]) if group else None,
                    )
                )
        if unlabelled:
            message = f"{unlabelled} images here have no label, and are left out."
            listing.problems.append(Problem(where, "unlabelled", message))
    if not listing.examples:
        raise InputError(
            f"{source} has no labelled train, validation or test split, only "
            f"{some_of(info.splits)}. Pass a dict of tf.data.Datasets from tfds.load instead."
        )
    return listing


def _prepared(source: str, data_dir: str | os.PathLike | None) -> Any:
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(source.removeprefix(PREFIX), data_dir=data_dir)
        if not builder.is_prepared():
            builder.download_and_prepare()
    except tfds.core.registered.DatasetNotFoundError as error:
        raise InputError(
            f"TensorFlow Datasets has no {source}. Check the name in its catalogue, or pass --root "
            "with the data folder that holds it."
        ) from error
    except Exception as error:  # Each data set's own code downloads it, and may raise anything.
        raise InputError(
            f"{source} could not be prepared. Check the network, or pass --root with a data "
            f"folder that already holds it. TensorFlow Datasets says: {error}"
        ) from error
    return builder


def _choose(source: str, info: Any, fitting: list[str], wanted: Any, option: str) -> str:
    supervised = [key for key in fitting if key in (info.supervised_keys or ())]
    chosen = [key for key in fitting if key == wanted] if wanted else supervised or fitting
    if len(chosen) != 1:
        raise InputError(
            f"{source} needs {option} with one of {some_of(fitting)}."
            if fitting
            else f"{source} has the features {some_of(info.features)}, and not both an image and "
            "a class label. Choose an image classification data set."
        )
    return chosen[0]


def _records(builder: Any, split: str) -> Iterator[FetchRecord]:
    import tensorflow_datasets as tfds

    if builder.info.file_format in tfds.core.FileFormat.with_random_access():
        records = builder.as_data_source(
            split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
        )
        lock = threading.Lock()

        def fetch(index: int) -> bytes:
            with lock:
                return records[index]

        yield from (partial(fetch, index) for index in range(len(records)))
        return
    for shard in map(Path, builder.info.splits[split].filepaths):
        with shard.open("rb") as file:
            while length := file.read(_LENGTH_BYTES):
                start, size = file.tell() + _CHECKSUM_BYTES, int.from_bytes(length, "little")
                yield partial(_read_range, shard, start, size)
                file.seek(start + size + _CHECKSUM_BYTES)


def _read_range(shard: Path, start: int, size: int) -> bytes:
    with shard.open("rb") as file:
        file.seek(start)
        return file.read(size)


def _parse(record: bytes) -> Any:
    import tensorflow as tf

    return tf.train.Example.FromString(record).features.feature


def _image_of(fetch: FetchRecord, key: str) -> bytes:
    return _parse(fetch())[key].bytes_list.value[0]


def _text_of(feature: Any) -> str:
    values = getattr(feature, feature.WhichOneof("kind")).value
    return " ".join(value.decode() if isinstance(value, bytes) else str(value) for value in values)
