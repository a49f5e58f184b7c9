"""Finding the images that a model was trained on, to fit and to judge a faster form of it."""

from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any

from densenet_keras.data import Dataset, load_dataset
from densenet_keras.errors import InputError
from densenet_keras.evaluation.scoring import restore_split_of, run_folder_of
from densenet_keras.progress import remark
from densenet_keras.training.run_folder import RunFolder


def own_data(source: Any, data: Dataset | Any | None, purpose: str, held_out: str = "") -> Dataset:
    """`data`, or else the data of the model's run, split as it was for training.

    `source` is the model as the user named it, and `purpose` the option that needs the data.
    """
    dataset = named_data(source, data, purpose)
    dataset.check()  # Leaves out copies of test images, as training did.
    if not restore_split_of(source, held_out, dataset) and data is None:
        raise InputError(
            f"{purpose} needs the validation images of {source}, and {dataset.source} does not "
            "hold them, or the run had none. Name them, or others that it was not trained on, "
            "with --data."
        )
    if not len(dataset.validation):
        remark(
            f"{purpose} is judged on a tenth of these images. If the model was trained on them, "
            "the figures are too good; give it others."
        )
        dataset.hold_out(seed=0)
    return dataset


def named_data(source: Any, data: Dataset | Any | None, purpose: str) -> Dataset:
    """`data`, read as the model's run read it if it has the same name; or else the run's own."""
    if isinstance(data, Dataset):
        return copy(data)
    settings = RunFolder(run_folder_of(source)).settings() or {}
    own, options = settings.get("data"), settings.get("data_options", {})
    if data is not None:
        has_moved = isinstance(data, str | PathLike) and own and Path(data).name == Path(own).name
        return load_dataset(data, **(options | {"root": None} if has_moved else {}))
    if own is None:
        raise InputError(
            f"{purpose} needs images like those that the model will see, and only a run folder "
            "says where its own are. Name them with --data."
        )
    try:
        return load_dataset(own, **options)
    except InputError as error:
        raise InputError(
            f"{purpose} needs the images that {source} was trained on, which cannot be read again "
            f"from {own!r}. Name them with --data, or in Python with data=."
        ) from error
