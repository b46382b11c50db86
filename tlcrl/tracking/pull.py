"""Writes the runs of a W&B project as run folders, without checkpoints or policies."""

import json
import logging
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import wandb
from wandb.apis.public import Run

from tlcrl.atomic import write_json
from tlcrl.errors import UserError
from tlcrl.store.folder import RunFolder
from tlcrl.tracking import account
from tlcrl.tracking.contents import Contents, parts_of
from tlcrl.tracking.upload import is_current

_MARKER = "pulled"
_PLAIN_NAME = re.compile(r"\w[^/\\\0]{0,240}")
_PARALLEL_DOWNLOADS = 8
_log = logging.getLogger(__name__)


def pull(project: str, into: Path) -> list[RunFolder]:
    """Fetch "project" or "entity/project". It replaces what was pulled into that folder before, and nothing else."""
    with account.connected() as api:
        runs = current_runs(api, "/".join(account.locate(api, project)))
        folders = [RunFolder(into / name) for name in runs]
        for folder in folders:
            if folder.path.exists() and not is_pulled(folder):
                raise UserError(f"{folder.path} is in the way. Pull into a folder that holds no runs of your own.")
        with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
            contents = list(pool.map(Contents.of_server, runs.values()))
    for marker in list(into.glob(f"*/{_MARKER}")):
        shutil.rmtree(marker.parent)
    for folder, content in zip(folders, contents, strict=True):
        _write(folder, content)
    return folders


def is_pulled(folder: RunFolder) -> bool:
    return (folder.path / _MARKER).exists()


def current_runs(api: wandb.Api, path: str) -> dict[str, Run]:
    """The project's runs that are ours, by folder name.

    A run that was trained in two places comes twice, and the analysis treats it as it would two local copies.
    """
    found: dict[str, Run] = {}
    for run in sorted(filter(is_current, account.find(api, path)), key=lambda run: run.id, reverse=True):
        parts = parts_of(run)
        if "record" not in parts:
            continue
        name = json.loads(parts["record"])["name"]
        if not all(_PLAIN_NAME.fullmatch(word) for word in (name, *json.loads(parts["studies"]))):
            _log.warning("Left out W&B run %s: its name or a study's is not a plain file name.", run.id)
            continue
        found[f"{name}.{len(found)}" if name in found else name] = run
    if not found:
        raise UserError(f"There are no tlcrl runs in the W&B project {path}. Check the name, or run `tlcrl sync`.")
    return found


def _write(folder: RunFolder, contents: Contents) -> None:
    folder.path.mkdir(parents=True)
    (folder.path / _MARKER).touch()
    status = contents.part("status")
    if len(contents.lines) < contents.part("line_count"):
        _log.warning("W&B lacks rows of %s, so it counts as unfinished. Run `tlcrl sync`.", folder.path.name)
        status["state"] = "stopped"
    for file, lines in ((folder.metrics_file, contents.lines), (folder.tests_file, contents.part("tests"))):
        if lines:
            file.write_bytes("".join(line + "\n" for line in lines).encode())
    for study in contents.part("studies"):
        folder.enrol(study)
    folder.write_config(contents.part("config"))
    write_json(folder.status_file, status, durable=False)
    write_json(folder.record_file, contents.part("record"), durable=False)  # last: it makes the folder a run
