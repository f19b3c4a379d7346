"""Progress bars, on stderr and only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    Task,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.text import Text

stderr_console = partial(Console, stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
console = stderr_console()
_SHOWN = Lock()


class _RateColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(f"{task.speed:,.1f} {task.fields['unit']}/s" if task.speed else "")


@contextmanager
def progress_bar(label: str, total: float | None, unit: str, hidden: bool = False) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by some number of units. No bar is shown while another one is."""
    if hidden or console.quiet or not console.is_terminal or _SHOWN.locked():
        yield lambda _: None
        return
    columns = (TextColumn(label), BarColumn(), TaskProgressColumn(), _RateColumn(), TimeRemainingColumn())
    with _SHOWN, Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        yield partial(progress.advance, progress.add_task(label, total=total, unit=unit))
