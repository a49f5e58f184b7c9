"""Makes a version appear whole. TF Serving loads any numbered folder, finished or not."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from densenet_keras.errors import InputError
from densenet_keras.inference.runtime import is_version, version_number


@contextmanager
def staging_folder(base: Path) -> Iterator[Path]:
    """An unnumbered folder on the same file system as `base`. A failure leaves nothing behind."""
    with ExitStack() as cleanup:
        try:
            if is_version(base):
                raise InputError(
                    f"{base} is one version of an export. Give the folder above it, {base.parent}, "
                    "and the next version is added there."
                )
            if not base.exists():
                base.mkdir(parents=True, exist_ok=True)
                cleanup.callback(_remove_if_empty, base)
                let_everyone_read(base)
            scratch = cleanup.enter_context(TemporaryDirectory(prefix=".unfinished-", dir=base))
        except OSError as error:
            raise InputError(
                f"Cannot write an export to {base} ({error.strerror}). Choose another folder."
            ) from error
        yield Path(scratch) / "version"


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


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
