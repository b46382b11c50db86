"""Brings one W&B run in line with one run folder."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import wandb

from tlcrl.store.folder import RunFolder
from tlcrl.store.mirroring import set_aside_ids, wandb_id, writer_lock
from tlcrl.tracking import account
from tlcrl.tracking.contents import AXES, PREFIX, Contents, history_row, lines_of

if TYPE_CHECKING:
    from wandb.apis.public import Run

RETIRED = "set-aside"  # the tag and the group of runs that were started afresh


class Upload:
    def __init__(self, folder: RunFolder, run: wandb.Run, lines_there: list[str]) -> None:
        self._folder, self._run = folder, run
        self._there = Contents(lines_there, {})

    def catch_up(self) -> Contents:
        """Send what the server lacks of the folder, as returned. After a resume the server is ahead for a while."""
        now, lines = Contents.of_folder(self._folder), self._there.lines
        for number, line in enumerate(now.lines):
            if number == len(lines) or lines[number] != line:
                self._run.log(history_row(number, line))
                lines[number:] = [line]
        if changed := dict(now.parts.items() - self._there.parts.items()):
            self._run.summary.update({PREFIX + name: text for name, text in changed.items()})
        self._there = Contents(lines, now.parts)
        return now


@contextmanager
def opened(
    folder: RunFolder, api: wandb.Api | None, project: str, entity: str | None, *, scratch: Path, wait: float
) -> Iterator[Upload]:
    """Start or continue the folder's W&B run, offline if `api` is None.

    The client's files go below `scratch`. `wait` bounds the seconds spent on the last upload.
    """
    run_id, (named_entity, project) = wandb_id(folder), account.split(project)
    with writer_lock(folder) if api else nullcontext():
        run = wandb.init(
            id=run_id,
            project=project,
            entity=named_entity or entity,
            dir=scratch,
            mode="online" if api else "offline",
            resume="allow" if api else None,
            reinit="create_new",
            settings=_client_settings(wait),
            **_description(folder),
        )
        failed = True
        try:
            for key in (*AXES, "line", "text"):
                run.define_metric(key, hidden=True)
            for kind in ("train", "eval"):
                run.define_metric(f"{kind}/*", step_metric=AXES[0])
            lines: list[str] = []
            if api:
                path = f"{run.entity}/{run.project}"
                lines = lines_of(account.find(api, path, {"name": run_id})[0]) if run.resumed else []
                _retire_predecessors(folder, api, path)
            yield Upload(folder, run, lines)
            failed = folder.status()["state"] == "failed"
        finally:
            run.finish(exit_code=int(failed))


def label(text: str) -> str:
    """W&B limits the length of tags, and its workspaces take no symbols in names and filters."""
    return re.sub(r"[^\w .-]", "_", text)[:64]


def is_current(run: Run) -> bool:
    return RETIRED not in run.tags


def _description(folder: RunFolder) -> dict[str, Any]:
    record, config = folder.record(), folder.config()
    return {
        "name": record["name"],
        "group": f"{record['name'].rpartition('-seed')[0]}-{record['group'][:8]}"[-128:],
        "tags": [label(study) for study in folder.studies()],
        "config": config | {"task": _task(record)},
        "allow_val_change": True,  # the budget can be raised
    }


def _task(record: dict[str, Any]) -> str:
    """Shared by the runs whose returns can be compared."""
    rules = {key: value for key, value in record["settings"].items() if key.startswith(("env.", "reward."))}
    title = " ".join(filter(None, (record["scenario"], rules.get("reward.name"))))
    return f"{label(title)} {zlib.crc32(json.dumps(rules, sort_keys=True).encode()):08x}"


def _client_settings(wait: float) -> wandb.Settings:
    return wandb.Settings(
        # The console, machine and code would be those of the uploader, not of training.
        console="off",
        x_disable_stats=True,
        x_disable_meta=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
        disable_git=True,
        save_code=False,
        symlink=False,
        finish_timeout=wait,
        finish_timeout_raises=True,
    )


def _retire_predecessors(folder: RunFolder, api: wandb.Api, path: str) -> None:
    """Take the runs that were set aside out of their group, whose mean they would bend."""
    if old_ids := set_aside_ids(folder):
        for run in filter(is_current, account.find(api, path, {"name": {"$in": old_ids}})):
            run.tags, run.group = [RETIRED], RETIRED  # type: ignore[attr-defined]
            run.update()
