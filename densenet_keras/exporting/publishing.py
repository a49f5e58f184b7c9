"""Adding a version to a base path: whole, and only if it can safely replace the newest.

TF Serving loads any numbered folder, finished or not, so a version is written elsewhere first.
"""

import errno
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from densenet_keras.data.examples import some_of
from densenet_keras.errors import DenseNetKerasError, InputError
from densenet_keras.inference.runtime.interface import read_description
from densenet_keras.locations import format_of, is_version, list_versions, version_number
from densenet_keras.spec import MODEL_FILE, SPEC_FILE

_UNFINISHED = ".unfinished-"
# TensorFlow, HDF5 and OpenVINO report a failed write in types of their own, with no error number.
_SIGNS_OF_A_FULL_DISK = re.compile("No space left|quota exceeded|File too large|iostream error")


def require_like_versions(base: Path, format: str) -> None:
    """TF Serving would try to load a version in another format, and stop serving."""
    if is_version(base) or (base / SPEC_FILE).is_file():
        raise InputError(
            f"{base} is one version of an export. Give the folder above it, {base.parent}, "
            "and the next version is added there."
        )
    others = set(map(format_of, list_versions(base).values()))
    others |= {"keras" for folder in _our_versions(base) if (folder / MODEL_FILE).is_file()}
    for other in others - {format}:
        if {other, format} & {"savedmodel", "keras"}:
            raise InputError(
                f"{base} holds {other} versions, which cannot be served from one folder with "
                f"{format}. Export to another folder."
            )


def require_nothing_lost(base: Path, names: Sequence[str], says_unsure: bool) -> None:
    """A running server would switch to the new version, and callers would miss what it lacks."""
    for newest in _our_versions(base)[-1:]:
        spec = read_description(newest)[0]
        before, kept = spec.labels.names, set(names)
        if lost := [name for name in before if name not in kept]:
            raise InputError(
                f"This model lacks {len(lost)} of the {len(before)} classes of {newest}, which it "
                f"would replace: {some_of(lost)}. Train it on those too, export it to another "
                "folder, or pass --force."
            )
        if spec.unsure_below is not None and not says_unsure:
            raise InputError(
                f"{newest} marks doubtful answers as unsure, and this version would not. Add "
                "--target-precision, export to another folder, or pass --force."
            )


def require_room(base: Path, size: int) -> None:
    if (free := shutil.disk_usage(base).free) < size:
        raise _no_room(base, f"it needs {size / 1e6:,.1f} MB, and {free / 1e6:,.1f} MB are free")


@contextmanager
def staging_folder(base: Path) -> Iterator[Path]:
    """An unnumbered folder on the same file system as `base`. A failure leaves nothing behind."""
    scratch = base / f"{_UNFINISHED}{uuid4().hex[:12]}"
    with _explaining_a_full_disk(base), ExitStack() as cleanup:
        try:
            if not base.exists():
                base.mkdir(parents=True, exist_ok=True)
                cleanup.callback(_remove_if_empty, base)
                let_everyone_read(base)
            _clear_abandoned(base)
            cleanup.enter_context(_owning(scratch))
            (scratch / "version").mkdir(parents=True)
        except OSError as error:
            raise InputError(
                f"Cannot write an export to {base} ({error.strerror}). Choose another folder."
            ) from error
        yield scratch / "version"


def publish(staged: Path, base: Path) -> Path:
    """Rename `staged` to the next version number."""
    for path in (staged, *staged.rglob("*")):
        let_everyone_read(path)
    while True:
        newest = max(version_number(path) or 0 for path in base.iterdir())
        try:
            return staged.rename(base / str(newest + 1))
        except OSError as error:
            # These two mean that another export has just taken the number.
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                raise


def let_everyone_read(path: Path) -> None:
    """The container's user is not the owner, whatever the umask."""
    with suppress(PermissionError):  # Some mounted file systems have no modes.
        path.chmod(path.stat().st_mode | (0o555 if path.is_dir() else 0o444))


def _our_versions(base: Path) -> list[Path]:
    """Oldest first, in any format."""
    described = (file.parents[1] for file in base.glob(f"*/{SPEC_FILE}"))
    return sorted(
        (folder for folder in described if version_number(folder) is not None),
        key=lambda folder: int(folder.name),
    )


@contextmanager
def _owning(scratch: Path) -> Iterator[None]:
    """Hold a scratch folder's lock, and then delete both.

    The lock is taken before the folder is made, and the system drops it when its holder dies. So
    a folder whose lock can be had belongs to no running export.
    """
    lock_file = scratch.with_name(f"{scratch.name}.lock")
    with ExitStack() as cleanup:
        lock = FileLock(lock_file, blocking=False)
        lock.acquire()
        cleanup.callback(lock_file.unlink, missing_ok=True)
        cleanup.callback(lock.release)
        cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield


def _clear_abandoned(base: Path) -> None:
    for scratch in base.glob(f"{_UNFINISHED}*/"):
        # It may be in use, or another user's.
        with suppress(OSError), _owning(scratch):
            pass


@contextmanager
def _explaining_a_full_disk(base: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _SIGNS_OF_A_FULL_DISK.search(f"{error} {error.__cause__} {error.__context__}"):
            raise _no_room(base, "the disk or its quota is full") from error
        raise


def _no_room(base: Path, reason: str) -> DenseNetKerasError:
    return DenseNetKerasError(
        f"There is no space for the export in {base}: {reason}. Nothing was published. Free some "
        "space, such as by deleting old versions, or choose another folder."
    )


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
