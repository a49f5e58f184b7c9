"""Finding the images that a model was trained on, to fit and to judge a faster form of it."""

from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any

from densenet_keras.data import Dataset, load_dataset
from densenet_keras.errors import InputError
from densenet_keras.evaluation.scoring import restore_split_of, run_folder_of
from densenet_keras.progress import remark
from densenet_keras.spec import SPLIT_FILE
from densenet_keras.training.run_folder import RunFolder


def own_data(model: Any, data: Dataset | Any | None, purpose: str) -> Dataset:
    """`data`, or else the data of the model's run, with validation images and never the test's.

    `purpose` names the option that needs it, such as "--int8".
    """
    if data is None:
        return _data_of_run(model, purpose)
    data = copy(data) if isinstance(data, Dataset) else load_dataset(data)
    restore_split_of(model, data)
    if not len(data.validation):
        remark(
            f"{purpose} is judged on a tenth of the images. If the model was trained on them, the "
            "figures are too good; give the run folder, or images that it has not seen."
        )
        data.hold_out(seed=0)
    return data


def _data_of_run(model: str | PathLike[str] | Any, purpose: str) -> Dataset:
    folder = run_folder_of(model)
    if folder is None or (settings := RunFolder(folder).settings()) is None:
        raise InputError(
            f"{purpose} needs images like those that the model will see, and only a run folder "
            "says where its own are. Name them with --data."
        )
    source = settings["data"]
    try:
        data = load_dataset(source, **settings.get("data_options", {}))
    except InputError as error:
        raise InputError(
            f"{purpose} needs the images that {folder} was trained on: {str(error).rstrip('.')}. "
            "Name them with --data."
        ) from error
    if not data.restore_split(Path(folder, SPLIT_FILE)):
        raise InputError(
            f"{purpose} needs the validation images of {folder}, and {source} does not hold them, "
            "or the run had none. Name them, or others that it was not trained on, with --data."
        )
    return data
