"""Runs in words, for the progress display, the closing table and `tlcrl status`."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from tlcrl.launch.ownership import Run

_STATES = ("done", "running", "queued", "stopped", "failed", "omitted")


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
    return " ".join(run.note.split()) or result(run)


def timing(run: Run) -> str:
    if run.state == "running" and run.status.get("eta") is not None:
        return f"{duration(run.status['eta'])} left"
    return duration(run.status["seconds"]) if run.status.get("seconds") else ""


def seconds_left(runs: Sequence[Run]) -> float | None:
    """A run that has not begun should take as long as its other seeds, or else as long as the average run."""
    totals = defaultdict(list)
    for run in runs:
        if run.status.get("fraction") and run.status.get("seconds"):
            totals[_kind(run)].append(run.status["seconds"] / run.status["fraction"])
    running = [run.status.get("eta") or 0 for run in runs if run.state == "running"]
    if not totals or not running:
        return None
    usual = {kind: statistics.fmean(seconds) for kind, seconds in totals.items()}
    average = statistics.fmean(usual.values())
    queued = [
        usual.get(_kind(run), average) * (1 - (run.status.get("fraction") or 0))
        for run in runs
        if run.state == "queued"
    ]
    return max(*running, (sum(running) + sum(queued)) / len(running))


def table(runs: Sequence[Run], *, all_logs: bool = False) -> str:
    """Plain text, so that nothing is cut or wrapped in a narrow terminal or a log."""
    rows = [("run", "state", "progress", "time", "job", "result")]
    for run in runs:
        log = run.owner.get("log") if all_logs or run.state == "failed" else None
        last = "  ".join(filter(None, [outcome(run), log and f"log: {log}"]))
        rows.append((run.folder.path.name, run.state, progress(run), timing(run), run.owner.get("job_id", ""), last))
    return align(rows)


def align(rows: Sequence[Sequence[str]]) -> str:
    """Columns under the headings in the first row; those with nothing in them are left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True))


def _kind(run: Run) -> str:
    return run.folder.path.name.rpartition("-seed")[0]
