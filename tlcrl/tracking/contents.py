"""What W&B holds of a run folder, and how it is laid out there.

History can only grow, while metrics.jsonl is sometimes cut back. So each history row carries one line of the file and
its number, and replaces all earlier rows from that number on. The numbers for W&B's charts ride along.
The other files, and the count of lines, are in the summary.
"""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tlcrl.store.folder import RunFolder
from tlcrl.store.rows import Row, complete_lines

if TYPE_CHECKING:
    from wandb.apis.public import Run

PREFIX = "folder/"  # of our keys in the summary
AXES = ("env_step", "episode", "updates")
# The rest of the status is about a process on one machine.
_PORTABLE_STATUS = (
    "state", "error", "episode", "env_step", "episodes", "steps", "fraction", "seconds",
    "finishes", "last_train", "last_eval",
)  # fmt: skip


@dataclass(frozen=True)
class Contents:
    """All as text, which W&B hands back unchanged; it may retype numbers and drop empty values."""

    lines: list[str]  # of metrics.jsonl
    parts: dict[str, str]  # record, config, status, tests, studies and line_count

    @classmethod
    def of_folder(cls, folder: RunFolder) -> Contents:
        status = folder.status()  # before the lines, so that `done` comes with all of them
        lines, record = [line.decode() for line in complete_lines(folder.metrics_file)], folder.record()
        parts = {
            "record": json.dumps(record),
            "config": json.dumps(folder.config()),
            "status": json.dumps({key: status[key] for key in _PORTABLE_STATUS if key in status}),
            "tests": json.dumps(list(map(json.dumps, folder.tests()))),
            "studies": json.dumps(folder.studies(record)),
            "line_count": json.dumps(len(lines)),
        }
        return cls(lines, parts)

    @classmethod
    def of_server(cls, run: Run) -> Contents:
        parts = parts_of(run)
        return cls(lines_of(run)[: int(parts.get("line_count", 0))], parts)

    def part(self, name: str) -> Any:
        return json.loads(self.parts[name])


def parts_of(run: Run) -> dict[str, str]:
    """Empty for a run that is not ours."""
    return {key.removeprefix(PREFIX): text for key, text in run.summary_metrics.items() if key.startswith(PREFIX)}


def lines_of(run: Run) -> list[str]:
    """Replay the whole history. Lines after a lost one are left out, so that they are sent again."""
    lines: list[str] = []
    for entry in run.scan_history(use_cache=False):
        if entry.get("line") is not None and entry["line"] <= len(lines):
            lines[int(entry["line"]) :] = [entry["text"]]
    return lines


def history_row(number: int, line: str) -> Row:
    row = json.loads(line)
    charted = {
        key if key in AXES else f"{row['kind']}/{key}": value
        for key, value in row.items()
        if isinstance(value, int | float)
    }
    return charted | {"line": number, "text": line}
