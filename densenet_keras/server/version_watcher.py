"""Keeps the newest version that works loaded, while exports come and go."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from densenet_keras.errors import InputError
from densenet_keras.images import servable_bytes
from densenet_keras.inference.runtime import DEFAULT_SIGNATURE, Runtime, open_runtime
from densenet_keras.locations import list_versions, require_versions
from densenet_keras.progress import remark
from densenet_keras.server.memory import trim_heap
from densenet_keras.spec import SPEC_FILE, ModelSpec

POLL_SECONDS = 1.0
# The page and the client use these. Each other signature is optimised by its first request.
_WARM_SIGNATURES = (DEFAULT_SIGNATURE, "probabilities")

type Stamp = frozenset[tuple[Path, int, int]]


@dataclass(frozen=True)
class LoadedVersion:
    """Its runtime closes when the last request that holds this object has finished."""

    number: int
    runtime: Runtime
    stamp: Stamp = field(repr=False)
    # None for a SavedModel that we did not export, of whose signatures nothing can be assumed.
    spec: ModelSpec | None

    def __post_init__(self) -> None:
        weakref.finalize(self, self.runtime.close)


class VersionWatcher:
    """Loads a version at once, then polls for a newer one until closed."""

    current: LoadedVersion

    def __init__(self, base: Path, precision: str) -> None:
        self._precision = precision
        self._base = base
        # Versions that no longer serve, with the reason for those that failed.
        self.ended: dict[int, str | None] = {}
        self._broken: dict[int, Stamp] = {}
        versions = require_versions(base)
        first = self._load_newest(versions, serving=None)
        if first is None:
            raise InputError(self.ended[max(versions)])
        self.current = first
        trim_heap()
        self._report_failures(since={})
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._poll, name="densenet-versions", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(POLL_SECONDS)  # Do not wait for a version that is still loading.
        self.current.runtime.close()

    def _poll(self) -> None:
        while not self._closing.wait(POLL_SECONDS):
            versions = list_versions(self._base)
            for deleted in self._broken.keys() - versions.keys():
                del self._broken[deleted]
                self.ended.pop(deleted, None)
            known = dict(self._broken)
            if loaded := self._load_newest(versions, self.current):
                self.ended.setdefault(self.current.number, None)
                self.current = loaded
                self.ended.pop(loaded.number, None)
                remark(f"Now serving version {loaded.number}.")
                gc.collect()  # A graph is full of cycles, and holds all the weights.
                trim_heap()
            self._report_failures(since=known)

    def _report_failures(self, since: dict[int, Stamp]) -> None:
        for number, _ in self._broken.items() - since.items():
            remark(f"Serving version {self.current.number}, because {self.ended[number]}")

    def _load_newest(
        self, versions: dict[int, Path], serving: LoadedVersion | None
    ) -> LoadedVersion | None:
        """The newest version that loads; None if that is `serving`, or if there is none."""
        for number, folder in reversed(versions.items()):
            stamp = _stamp(folder)
            if serving and serving.number == number and serving.stamp == stamp:
                break
            if self._broken.get(number) == stamp:
                continue
            try:
                runtime = open_runtime(folder, precision=self._precision)
                spec = runtime.spec if (folder / SPEC_FILE).is_file() else None
                loaded = LoadedVersion(number, runtime, stamp, spec)
                _warm_up(loaded.runtime)
            except Exception as error:  # Whatever is wrong with it, the old version must go on.
                self._broken[number] = stamp
                self.ended[number] = f"version {number} did not load: {error}"
            else:
                self._broken.pop(number, None)
                return loaded
        return None


def _stamp(folder: Path) -> Stamp:
    """Changes when a slow copy progresses, or a version is exported again under its old number."""
    try:
        files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    except OSError:  # It is being deleted.
        return frozenset()
    return frozenset((path, stat.st_size, stat.st_mtime_ns) for path, stat in files.items())


def _warm_up(runtime: Runtime) -> None:
    blank = np.array([servable_bytes(np.zeros((8, 8, 3), np.uint8))], object)
    names = [
        name
        for name, signature in runtime.signatures.items()
        if name in _WARM_SIGNATURES and list(signature.inputs) == ["image_bytes"]
    ]
    with ThreadPoolExecutor() as threads:  # Optimising a signature uses only one core.
        list(threads.map(lambda name: runtime.run(name, {"image_bytes": blank}), names))
