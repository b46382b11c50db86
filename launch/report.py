"""Runs in words, for the progress display, the closing table and `tlcrl status`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from tlcrl.launch.ownership import Run
from tlcrl.store.folder import RunFolder

_MOST_DISTINCTIONS = 4
_STATES = ("done", "running", "queued", "stopped", "failed", "damaged", "omitted")


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tally(runs: Sequence[Run]) -> str:
    counts = Counter(run.state for run in runs)
    return f"{plural(len(runs), 'run')}: " + ", ".join(f"{counts[state]} {state}" for state in _STATES if counts[state])


def progress(run: Run) -> str:
    status = run.status
    if "episode" not in status:
        return ""
    if status.get("episodes") is None and status.get("steps") is not None:
        return f"step {status['env_step']:,}/{status['steps']:,}"
    return f"episode {status['episode']}/{status.get('episodes')}"


def result(run: Run) -> str:
    """The latest evaluation or, without one, the latest training episode."""
    row = run.status.get("last_eval") or run.status.get("last_train")
    if not row:
        return ""
    digits = 0 if abs(row["return"]) >= 100 else 2
    delay = f", delay {row['delay']:.1f} s" if row.get("delay") is not None else ""
    return f"{row['kind']} return {row['return']:,.{digits}f}{delay}"


def outcome(run: Run) -> str:
    note = " ".join(run.note.split())
    return "; ".join(filter(None, [result(run), note])) if run.state == "done" else note or result(run)


def timing(run: Run) -> str:
    if run.state == "running" and run.status.get("eta") is not None:
        return f"{duration(run.status['eta'])} left"
    return duration(run.status["seconds"]) if run.status.get("seconds") else ""


def seconds_left(runs: Sequence[Run]) -> float | None:
    """The queued runs should keep the pace of those that have begun: seconds per unit of the planner's `effort`."""
    running = [run.status.get("eta") or 0 for run in runs if run.state == "running"]
    seconds = done = queued = 0.0
    for run in runs:
        effort, fraction = run.status.get("effort", 0), run.status.get("fraction", 0)
        seconds += run.status.get("seconds", 0) * bool(effort)
        done += effort * fraction
        queued += effort * (1 - fraction) * (run.state == "queued")
    if not running or not done:
        return None
    return max(*running, (sum(running) + queued * seconds / done) / len(running))


def table(runs: Sequence[Run], *, all_logs: bool = False) -> str:
    """Plain text, so that nothing is cut or wrapped in a narrow terminal or a log."""
    rows = [("run", "with", "state", "progress", "time", "job", "result")]
    distinctions = _distinctions(runs)
    for run in runs:
        log = run.owner.get("log") if all_logs or run.state == "failed" else None
        last = "  ".join(filter(None, [outcome(run), log and f"log: {log}"]))
        name = (run.folder.path.name, distinctions.get(run.folder, ""))
        rows.append((*name, run.state, progress(run), timing(run), run.owner.get("job_id", ""), last))
    return align(rows)


def align(rows: Sequence[Sequence[str]]) -> str:
    """Columns under the headings in the first row; those with nothing in them are left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join(
        "  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in zip(*columns, strict=True)
    )


def kind(folder: RunFolder) -> str:
    """A run's name up to its seed."""
    return folder.path.name.rpartition("-seed")[0]


def _distinctions(runs: Sequence[Run]) -> dict[RunFolder, str]:
    """The settings that tell apart runs whose names do not, as they come from different commands."""
    kinds: dict[str, dict[RunFolder, dict[str, Any]]] = defaultdict(dict)
    for run in runs:
        if run.settings:
            kinds[kind(run.folder)][run.folder] = run.settings
    words = {}
    for alike in kinds.values():
        first, *others = alike.values()
        differing = [key for key in first if any(other.get(key, first[key]) != first[key] for other in others)]
        shown = [key for key in differing if not key.endswith("._target_")][:_MOST_DISTINCTIONS]
        for folder, settings in alike.items():
            words[folder] = " ".join(f"{key.removesuffix('.name')}={settings[key]}" for key in shown if key in settings)
    return words
