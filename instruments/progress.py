"""A progress bar on standard error."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")


def tracked(items: Iterable[T], done: int, total: int, shown: bool = True) -> Iterator[T]:
    """`items` are the prompts after the `done` that an earlier command finished."""
    words, bar, _, time_left = Progress.get_default_columns()
    columns = words, bar, MofNCompleteColumn(), time_left, "left"
    console = Console(stderr=True)
    # A prompt on a large model can take minutes, which the default window would forget.
    with Progress(*columns, console=console, disable=not shown, speed_estimate_period=3600) as bars:
        task = bars.add_task("Resuming" if done else "Prompts", total=total, completed=done)
        for item in items:
            yield item
            bars.advance(task)
