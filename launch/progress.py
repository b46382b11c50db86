"""Shows how far the runs are: bars in a terminal, and a line now and then elsewhere."""

import time
from collections.abc import Sequence
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from tlcrl.launch import report
from tlcrl.launch.ownership import ACTIVE, Census, Run
from tlcrl.store.folder import RunFolder

_MOST_BARS = 12


class Progress:
    """Has no thread, as the pool forks. Call `tick` as often as is convenient."""

    def __init__(self, folders: Sequence[RunFolder]) -> None:
        self._folders = list(folders)
        self._console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._announced: set[RunFolder] = set()
        self._began = time.monotonic()
        self._due = self._began + (0 if self._console.is_interactive else 5)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._live.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def tick(self, census: Census | None = None) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        runs = (census or Census()).look_at(self._folders)
        running = [run for run in runs if run.state == "running"]
        left = report.seconds_left(runs)
        summary = f"[{report.duration(now - self._began)}] {report.tally(runs)}"
        summary += f"; about {report.duration(left)} left" if left else ""
        for run in runs:
            if run.state not in ACTIVE and run.folder not in self._announced and len(runs) > 1:
                self._announced.add(run.folder)
                self.say(f"{run.folder.path.name}: {run.state}, {report.outcome(run)}".removesuffix(", "))
        if self._console.is_interactive:
            self._live.update(_bars(summary, running[:_MOST_BARS]), refresh=True)
            # However many runs there are, looking at them takes at most a hundredth of the time.
            self._due = now + max(1, 100 * (time.monotonic() - now))
        else:
            self.say(summary)
            for run in running[:_MOST_BARS]:
                self.say("  " + "  ".join([run.folder.path.name, report.progress(run), report.result(run)]).rstrip())
            self._due = now + min(max(10, (now - self._began) / 4), 600)


def _bars(summary: str, running: Sequence[Run]) -> Group:
    grid = Table.grid(padding=(0, 2), expand=True)
    for ratio in (None, None, None, None, 1):  # in a narrow terminal, the last column gives way
        grid.add_column(no_wrap=True, ratio=ratio)
    for run in running:
        bar = ProgressBar(total=1, completed=run.status.get("fraction", 0), width=10)
        words = (report.progress(run), report.timing(run), report.result(run))
        grid.add_row(Text(run.folder.path.name.rpartition("-")[0]), bar, *map(Text, words))
    return Group(Text(summary, style="bold"), grid)
