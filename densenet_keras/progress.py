"""Progress bars and remarks, on stderr, so that stdout holds results alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

# File and class names are printed as they are, never read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def remark(message: str) -> None:
    console.print(message)


remark_once = cache(remark)


@contextmanager
def progress_bar(description: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show a bar with the time remaining. Yields the function that advances it."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    ) as bar:
        task = bar.add_task(description, total=total, completed=done)
        yield lambda count: bar.advance(task, count)
