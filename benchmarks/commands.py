"""The seconds that each job takes, as a command and as a Python call, on little data and on more.

    python benchmarks/commands.py FOLDER [--images 60 500] [--through command] [--only JOB...]

FOLDER holds train/ and test/. A command is timed from its start to its end. The Python calls share
one process that has started TensorFlow. REST and gRPC ask a server that is already running.
"""

import argparse
import os
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

from fine_tuning import sample
from processes import CLI, measure, processor, served

from densenet_keras import compare, evaluate, export, fine_tune, load_dataset

# By name: a command's arguments and options. A later job may use what an earlier one wrote.
JOBS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "check": (["check", "data"], {}),
    "train": (["train", "data"], {"out": "run"}),
    "folds": (["train", "data"], {"out": "folded", "folds": 3}),
    "teach": (["train", "few"], {"out": "taught", "unlabelled": "data/train"}),
    "update": (["train", "more"], {"out": "updated", "model": "run"}),
    "evaluate": (["evaluate", "run", "data"], {"csv": "scores.csv"}),
    "compare": (["compare", "run", "taught", "data"], {}),
    "export": (["export", "run"], {"out": "export"}),
    "unsure": (["export", "run"], {"out": "cut", "target_precision": 0.7, "data": "data/test"}),
    "keras": (["export", "run"], {"out": "stock", "format": "keras"}),
    "int8-adaptive": (["export", "run"], {"out": "quick", "int8": True, "adaptive": True}),
    "evaluate-rest": (["evaluate", "REST", "data"], {}),
    "evaluate-grpc": (["evaluate", "gRPC", "data"], {}),
    "compare-rest": (["compare", "REST", "taught", "data"], {}),
    "compare-grpc": (["compare", "gRPC", "taught", "data"], {}),
}
FUNCTIONS = {
    "check": lambda data: load_dataset(data).prepare(hold_out=False),
    "train": lambda data, model=None, **options: fine_tune(model, data, **options),
    "evaluate": evaluate,
    "compare": compare,
    "export": lambda model, out, **options: export(model, out, **options),
}


def as_command(arguments: list[str], options: dict[str, Any]) -> None:
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]
    measure([*CLI, *arguments, *flags], prints_json=False)


def as_call(arguments: list[str], options: dict[str, Any]) -> None:
    FUNCTIONS[arguments[0]](*arguments[1:], **options)


INTERFACES = {"command": as_command, "python": as_call}


def time_jobs(folder: Path, images: int, interface: str, jobs: list[str]) -> None:
    """In the working folder. The samples are nested, so `few` leaves two thirds as a pool."""
    for name, count in {"few": images // 3, "data": images, "more": images * 3 // 2}.items():
        sample(folder, Path(name), count)
    with ExitStack() as stack:
        urls: dict[str, str] = {}
        for name in jobs:
            arguments, options = JOBS[name]
            if arguments[1] in ("REST", "gRPC"):
                urls = urls or stack.enter_context(served("export"))
            started = time.perf_counter()
            INTERFACES[interface]([urls.get(one, one) for one in arguments], options)
            seconds = time.perf_counter() - started
            print(f"{images} images, {interface}, {name}: {seconds:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--images", type=int, nargs="+", default=[60, 500])
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    arguments = parser.parse_args()

    print(processor())
    for images in arguments.images:
        for interface in arguments.through:
            with TemporaryDirectory() as scratch, chdir(scratch):
                time_jobs(arguments.folder, images, interface, arguments.only)


if __name__ == "__main__":
    main()
