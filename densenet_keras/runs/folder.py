"""The run folder. Every file appears whole or not at all."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from densenet_keras.data import Splits
from densenet_keras.errors import InputError, TrainingError
from densenet_keras.runs.record import SETTINGS_FILE, RunRecord
from densenet_keras.spec import MODEL_FILE, SPLIT_FILE

_CHECKPOINT, _LOCK, _PARTIAL = "checkpoint.npz", ".lock", ".partial-"


class RunFolder:
    """With no path, as on workers other than the chief, it stores nothing."""

    def __init__(self, path: Path | None) -> None:
        self.path = path

    @contextmanager
    def locked(self, resume: bool) -> Iterator[None]:
        """Hold the folder against other trainings, if nothing in it would be lost."""
        if self.path is None:
            yield
            return
        require_free(self.path, resume)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another training is writing to {self.path}. Use another --out."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.path}: {error.strerror}. Use another --out."
            ) from error
        with lock:
            try:
                yield
            finally:
                with suppress(OSError):
                    (self.path / _LOCK).unlink(missing_ok=True)
                    self.path.rmdir()  # Only if the run failed before it stored anything.

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A temporary path, which takes the name once its content is on disk."""
        assert self.path is not None
        partial = self.path / f"{_PARTIAL}{name}"
        try:
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(self.path / name)
        except OSError as error:
            remedy = (
                f"The model is saved; free some space, and `evaluate {self.path}` scores it."
                if (self.path / MODEL_FILE).exists()
                else "The last checkpoint is intact; free some space, then run the command again "
                "with --resume."
            )
            reason = error.strerror or error
            raise TrainingError(f"Cannot write {self.path / name}: {reason}. {remedy}") from error
        finally:
            partial.unlink(missing_ok=True)

    def write_json(self, name: str, content: Any) -> None:
        if self.path:
            with self.writing(name) as file:
                file.write_text(json.dumps(content, indent=2))

    def start(self, record: RunRecord, splits: Splits) -> None:
        self.write_json(SETTINGS_FILE, record.to_dict())
        if self.path:
            with self.writing(SPLIT_FILE) as file:
                splits.save(file)

    def saved_split(self) -> bytes:
        """The split of the run that is being resumed, or nothing."""
        file = self.path and self.path / SPLIT_FILE
        return file.read_bytes() if file and file.exists() else b""

    def save_checkpoint(self, arrays: Sequence[np.ndarray]) -> None:
        if self.path:
            with self.writing(_CHECKPOINT) as file:
                np.savez(file, *arrays)

    def load_checkpoint(self) -> list[np.ndarray]:
        if not self.path or not (self.path / _CHECKPOINT).is_file():
            return []
        with np.load(self.path / _CHECKPOINT) as stored:
            return list(stored.values())

    def finish(self, history: Any, save_model: Callable[[Path], None]) -> None:
        """Store the model, which is what marks a run as finished."""
        self.write_json("history.json", history)
        if self.path:
            with self.writing(MODEL_FILE) as file:
                save_model(file)
            (self.path / _CHECKPOINT).unlink(missing_ok=True)


def require_free(path: Path, resume: bool) -> None:
    """Refuse a folder in which a new run would destroy something."""
    if (path / MODEL_FILE).exists():
        raise InputError(
            f"{path} already holds a finished run, which is never overwritten. Use another "
            f"--out; add --model {path} to train that model further."
        )
    if (path / _CHECKPOINT).exists() and not resume:
        raise InputError(
            f"{path} holds an interrupted run. Add --resume to go on, or use another --out."
        )
    others = [file for file in path.glob("*") if not file.name.startswith(".")]
    if others and not RunRecord.read(path):
        raise InputError(f"{path} holds other files. Use a new or empty folder for --out.")
