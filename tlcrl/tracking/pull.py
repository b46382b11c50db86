"""Writes the runs of a W&B project as run folders, without checkpoints or policies."""

import hashlib
import json
import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import wandb
from wandb.apis.public import Run

from tlcrl.errors import UserError
from tlcrl.store.folder import RunFolder
from tlcrl.store.mirroring import is_pulled, pulled_runs, write_pulled
from tlcrl.tracking import account
from tlcrl.tracking.contents import Contents, parts_of
from tlcrl.tracking.upload import is_current

RETRY_PAUSES = (1, 4, 15, 40)  # seconds
_PLAIN_NAME = re.compile(r"\w[^/\\\0]{0,240}")
_PARALLEL_DOWNLOADS = 8
_log = logging.getLogger(__name__)


def pull(project: str, into: Path) -> list[RunFolder]:
    """Fetch "project" or "entity/project". It replaces what was pulled into that folder before, and nothing else.

    Each run is written as it arrives, and one that is there already, unchanged, is not fetched again.
    """
    with account.connected() as api:
        runs = _patiently(lambda: current_runs(api, "/".join(account.locate(api, project))))
        folders = [RunFolder(into / name) for name in runs]
        for folder in folders:
            if folder.path.exists() and not is_pulled(folder):
                raise UserError(f"{folder.path} is in the way. Pull into a folder that holds no runs of your own.")
        with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
            failures = list(filter(None, pool.map(_fetch, runs.values(), folders)))
    if failures:
        raise UserError(
            f"W&B did not hand over {len(failures)} of {len(folders)} runs, such as {failures[0]}. "
            f"The others are in {into}, and the same command fetches the rest."
        )
    for stale in set(pulled_runs(into)).difference(folders):
        stale.delete()
    return folders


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


def _fetch(run: Run, folder: RunFolder) -> str | None:
    """Gives what went wrong, if anything."""
    edition = hashlib.sha256(json.dumps([run.id, parts_of(run)], sort_keys=True).encode()).hexdigest()
    if is_pulled(folder, edition):
        return None
    try:
        contents = _patiently(lambda: Contents.of_server(run))
    except account.FAILURES as error:
        return f"{folder.path.name} ({error})"
    parts = {name: contents.part(name) for name in contents.parts}
    if len(contents.lines) < parts["line_count"]:
        _log.warning("W&B lacks rows of %s, so it counts as unfinished. Run `tlcrl sync`.", folder.path.name)
        parts["status"] |= {"state": "stopped", "last_train": None, "last_eval": None, "finishes": []}
        edition = ""
    write_pulled(folder, contents.lines, parts, edition)
    return None


def _patiently[T](request: Callable[[], T]) -> T:
    """W&B limits the rate of requests, and answers 429 to those beyond it."""
    for pause in RETRY_PAUSES:
        try:
            return request()
        except account.FAILURES:
            time.sleep(pause)
    return request()
