"""Decides what a command means for a run that may already exist, and sets up its folder."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from tlcrl.config.identity import Identity
from tlcrl.config.settings import Settings
from tlcrl.errors import DamagedError, UserError
from tlcrl.runs.provenance import differences, fingerprint, versions
from tlcrl.store import archive, inputs
from tlcrl.store.folder import RunFolder
from tlcrl.store.journal import check_results, last_good_checkpoint
from tlcrl.store.progress import Status, budget_spent, finishes

Verdict = Literal["new", "resume", "retry", "extend", "mend", "restart", "skip"]
_Budget = tuple[int | None, int | None]  # episodes and steps
_MOST_CHANGES_NAMED = 6
_UNKNOWN_CODE: dict[str, Any] = {"code": {}, "versions": None, "accepted_changes": [], "studies": []}


def decide(settings: Settings, folder: RunFolder) -> Verdict:
    """What `register` would do. Changes nothing, and raises UserError where the user has to choose."""
    options, budget = settings.options, (settings.options.episodes, settings.options.steps)
    if _is_untouched(folder):
        return "retry" if folder.status_or_estimate()["state"] == "failed" else "new"
    if options.restart or _restarts_for_other_code(settings, folder):
        return "restart"
    try:
        status = folder.status()
    except DamagedError as fault:
        _require_checkpoint(folder, fault)
        status = folder.status_or_estimate()

    if status["state"] == "done":
        if not budget_spent(*budget, status["episode"], status["env_step"]):
            _require_checkpoint(folder)
            return "extend"
        try:
            check_results(folder)
        except DamagedError as fault:
            _require_checkpoint(folder, fault)
            return "mend"
        return "skip"
    if (finished := finishes(status)) and budget_spent(*budget, finished[-1]["episode"], finished[-1]["env_step"]):
        if status["env_step"] == finished[-1]["env_step"]:  # it was to go on, but never did
            _require_checkpoint(folder)
            return "mend"
        check_results(folder)
        return "skip"
    if _is_past(budget, status):
        raise UserError(
            f"{folder.path.name} is already past this budget, at episode {status['episode']} and step "
            f"{status['env_step']}. Ask for more than that, or add restart=true to set it aside and start afresh."
        )
    if (status["state"] == "stopped" or finished) and not any(map(Path.exists, folder.checkpoint_files)):
        _require_checkpoint(folder)
    return "retry" if status["state"] == "failed" else "resume"


def register(settings: Settings, identity: Identity, folder: RunFolder) -> Verdict:
    """Bring the folder in line with the command; unless skipped, the run is then queued. The caller holds the lock."""
    verdict, source = decide(settings, folder), None
    if identity.source and (verdict == "restart" or not archive.is_whole(folder.source_file)):
        from tlcrl.runs.reuse import locate_source  # imports torch

        source = locate_source(settings).open("rb")  # before its file may be set aside
    if verdict == "restart":
        folder.set_aside()
    if source:
        with source:
            archive.copy(source, folder.source_file)
    inputs.keep(folder, settings.options.out, settings.env)

    status = folder.status_or_estimate()
    budgeted = status if verdict == "skip" else finishes(status)[-1] if verdict == "mend" else settings.config
    budget = {key: budgeted[key] for key in ("episodes", "steps")}
    record = _record(folder, settings, identity, status)
    # Also for a run that is skipped, as its files may have moved. A job that is requeued from it must not restart.
    config = settings.config | budget | {"restart": False}
    if not _already_holds(folder, config, record):
        folder.write_config(config)
        folder.write_record(record)
    for study in record["studies"]:
        folder.enrol(study)
    if verdict != "skip":
        folder.report(state="queued", error=None, finishes=finishes(status), sizes={}, **budget)
    return verdict


def _is_untouched(folder: RunFolder) -> bool:
    return not folder.has_trained() and not folder.status_or_estimate().get("env_step")


def _restarts_for_other_code(settings: Settings, folder: RunFolder) -> bool:
    choice = settings.options.on_change
    try:
        changes = differences(folder.record()["code"], fingerprint(settings))
    except DamagedError as fault:
        if choice == "stop":
            raise DamagedError(f"{fault}. It names the code that trained the run; on_change=accept goes on.") from None
        return choice == "restart"
    if changes and choice == "stop":
        more = f" and {len(changes) - _MOST_CHANGES_NAMED} more" * (len(changes) > _MOST_CHANGES_NAMED)
        raise UserError(
            f"The training code has changed since {folder.path.name} was started: "
            f"{', '.join(changes[:_MOST_CHANGES_NAMED])}{more}. "
            "Add on_change=restart to set such runs aside and start afresh, or on_change=accept to keep them."
        )
    return bool(changes) and choice == "restart"


def _require_checkpoint(folder: RunFolder, fault: DamagedError | None = None) -> None:
    """Without one, the job would train the run again from its start."""
    if not last_good_checkpoint(folder)[0]:
        raise DamagedError(
            f"{fault or f'{folder.path.name} cannot go on'}: {folder.checkpoint_files[0]} was cleaned or lost. "
            "Add restart=true to set this run aside and start afresh."
        )


def _is_past(budget: _Budget, status: Status) -> bool:
    """Whether the run has taken a step after the one with which this budget would have ended."""
    if not status.get("env_step"):
        return False
    has_just_ended_one = (status.get("last_train") or status)["env_step"] == status["env_step"]
    return budget_spent(*budget, status["episode"] - has_just_ended_one, status["env_step"] - 1)


def _already_holds(folder: RunFolder, config: dict[str, Any], record: dict[str, Any]) -> bool:
    with suppress(UserError):
        return record == folder.record() and config == folder.config()
    return False


def _record(folder: RunFolder, settings: Settings, identity: Identity, status: Status) -> dict[str, Any]:
    code: dict[str, Any] = {"versions": versions(), "code": fingerprint(settings)}
    record: dict[str, Any] = asdict(identity) | {"name": folder.path.name} | _UNKNOWN_CODE
    record["deterministic"] = getattr(settings.agent, "deterministic", False)
    if _is_untouched(folder):
        record |= code
    else:
        with suppress(DamagedError):
            record = folder.record()
    if changes := differences(record["code"], code["code"]):
        accepted = {"env_step": status.get("env_step", 0), "changed": changes, "from": record["versions"]}
        record |= code | {"accepted_changes": [*record["accepted_changes"], accepted]}
    studies = {*record["studies"], *folder.studies(), *filter(None, [settings.options.study])}
    return record | {"studies": sorted(studies)}
