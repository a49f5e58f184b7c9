"""A run's settings.json: enough to repeat the run, to resume it, and to read its data again."""

import hashlib
import json
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from densenet_keras.data import Dataset, load_dataset
from densenet_keras.data.options import DataOptions, flag
from densenet_keras.errors import InputError
from densenet_keras.locations import Location
from densenet_keras.progress import remark
from densenet_keras.runs.options import Options, Plan, parse_size
from densenet_keras.spec import FORMAT_VERSION, check_format_version

SETTINGS_FILE = "settings.json"


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """A field that is added later needs a default, which older runs then get."""

    format_version: int = FORMAT_VERSION
    # The release that trained it.
    version: str
    model: str
    model_digest: str
    # The data as the user named it, and where `load_dataset` finds it from any folder.
    data: str
    locations: list[Any] = field(default_factory=list)
    data_options: dict[str, Any] = field(default_factory=dict)
    data_digest: str
    classes: tuple[str, ...]
    # One side if the input is square, or else its height and width.
    image_size: int | tuple[int, int]
    seed: int
    options: Options
    # None where the command line cannot repeat the run, as with a model or data in memory.
    command: str | None
    recipe: Plan

    @classmethod
    def read(cls, folder: Path | None) -> RunRecord | None:
        """None where there is no record, or only another program's settings.json."""
        if folder is None or not (folder / SETTINGS_FILE).is_file():
            return None
        try:
            stored = json.loads((folder / SETTINGS_FILE).read_bytes())
            check_format_version(stored, f"The run in {folder}")
            return cls.from_dict(stored)
        except InputError:
            raise
        except ValueError, KeyError, TypeError:
            return None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> RunRecord:
        return TypeAdapter(cls).validate_python(_migrated(stored))

    def to_dict(self) -> dict[str, Any]:
        return TypeAdapter(RunRecord).dump_python(self, mode="json")

    def settled_options(self) -> dict[str, object]:
        """What the options that were left open came to."""
        size = parse_size(self.image_size)
        return vars(self.recipe) | {
            "recipe": self.recipe.name,
            "image_size": size,
            "seed": self.seed,
        }

    def resumed_as(self, now: RunRecord, replicas: int) -> RunRecord:
        """This record, if it describes the run that is about to start, on whatever devices."""
        batch = self.recipe.batch_size if self.recipe.epochs else replicas
        problems = {
            "The data is not the same as when the run began": self.data_digest != now.data_digest,
            "The model or its augmentation layers are not the same as when the run began": (
                self.model_digest != now.model_digest
            ),
            f"The run's batch of {batch} cannot be shared by {replicas} devices": batch % replicas,
        }
        for problem in filter(problems.get, problems):
            raise InputError(
                f"{problem}. Restore things as they were to resume, or use another --out. It "
                f"began as: {self.command or self.model}"
            )
        # A GPU's float16 would crawl on a CPU. A run of format 1 stays exact in float32.
        precision = self.recipe.precision
        precision = precision if precision == "float32" else now.recipe.precision
        return replace(self, options=now.options, recipe=replace(self.recipe, precision=precision))


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def command_for(model: str, data: Dataset, options: Options) -> str | None:
    """The command that repeats a run from any folder, if its data is in files."""
    if not data.locations or not all(isinstance(one, str) for one in data.locations):
        return None
    words = ["densenet-keras", "train", *data.locations, "--model", model]
    words += [*DataOptions(**data.options).arguments(), *options.arguments()]
    return shlex.join([*words, "--out", "RUN"])


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format_version"] > 1:
        return stored
    # In format 1, a recipe's name said what it did, and all but "paper" balanced the classes.
    name, options = stored["recipe"]["name"], stored["options"]
    plan = {
        "trained_blocks": 2 if name == "fast" else None,
        "solves_head": name in ("head", "fast", "full"),
        "keeps_last": name == "paper",
        "standardises_by_data": name == "paper" and stored["image_size"] <= 64,
        "precision": options["precision"] or "float32",
    }
    size = parse_size(options["image_size"])
    changes = {"image_size": size, "balance": name != "paper", "drop_classes": True}
    return stored | {
        "locations": [stored["data"]],
        "recipe": stored["recipe"] | plan,
        "options": options | changes,
    }


def training_data(
    resumed: RunRecord | None, origin: Location | None, data: Any, *more: Any, **options: Any
) -> Dataset:
    """Data to train on, read as the interrupted run or the starting model's run read it."""
    if isinstance(data, list) and data and all(isinstance(one, str | PathLike) for one in data):
        data, more = data[0], (*data[1:], *more)
    if resumed and not isinstance(data, Dataset):
        options, origin = resumed.data_options | options, None
    if data is None:
        raise InputError("There is no data to train on. Give a folder or a table.")
    dataset = dataset_for(origin, data, *more, **options)
    dataset.require_trainable()
    return dataset


def dataset_for(origin: Location | None, data: Any, *more: Any, **options: Any) -> Dataset:
    """Data for a model, read as the model's run read its own. `data=None` means that very data."""
    if isinstance(data, Dataset) and not more and not options:
        return data
    record = RunRecord.read(origin.run if origin else None)
    if data is None:
        return _own_data(origin, record)
    if record is None:
        return load_dataset(data, *more, **options)
    remembered = {name: one for name, one in record.data_options.items() if name not in options}
    if _is_among(data, record.locations):
        return load_dataset(data, *more, **remembered, **options)
    # Other data may have other columns, or no table at all. Each option holds where it applies.
    remembered.pop("root", None)
    for tried in (
        remembered,
        *({name: one} for name, one in remembered.items() if "label" in name),
    ):
        with suppress(InputError):
            if tried:
                dataset = load_dataset(data, *more, **tried, **options)
                words = shlex.join(DataOptions(**tried).arguments())
                remark(f"Reading the data as the run did, with {words or 'its class names'}.")
                return dataset
    if remembered:
        remark(f"The run's {', '.join(map(flag, remembered))} does not apply to this data.")
    return load_dataset(data, *more, **options)


def _is_among(data: Any, locations: list[Any]) -> bool:
    paths = {Path(one).resolve() for one in locations if isinstance(one, str)}
    return isinstance(data, str | PathLike) and Path(data).resolve() in paths


def _own_data(origin: Location | None, record: RunRecord | None) -> Dataset:
    remedy = "Name the images with --data, or in Python with data=."
    if record is None or not record.locations:
        raise InputError(
            f"This needs images like those that the model will see, and only the folder of a run "
            f"on files says where its own are. {remedy}"
        )
    try:
        return load_dataset(*record.locations, **record.data_options)
    except InputError as error:
        raise InputError(
            f"The images that {origin} was trained on cannot be read again from {record.data!r}. "
            f"{remedy}"
        ) from error
