"""From a job's settings to its identity and its folder, and back."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tlcrl.config.identity import Identity, file_digest, identity_of
from tlcrl.config.settings import Config, Settings, resolve
from tlcrl.errors import DamagedError
from tlcrl.store import inputs
from tlcrl.store.folder import RunFolder


def identify(settings: Settings) -> Identity:
    if not settings.options.source:
        return identity_of(settings, None)
    from tlcrl.runs.reuse import source_origin  # imports torch, which runs without a source may not need

    return identity_of(settings, source_origin(settings))


class Catalogue:
    """The runs in one folder. A run is found by its id, since its name also depends on the sweep that began it."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._by_ending: dict[str, list[RunFolder]] = {}
        for path in sorted(out.glob("*-seed*-*")):
            self._by_ending.setdefault(path.name[path.name.rindex("-seed") :], []).append(RunFolder(path))

    def __len__(self) -> int:
        return len(self._by_ending)

    def folder_of(self, identity: Identity) -> RunFolder:
        for folder in filter(RunFolder.exists, self._by_ending.get(identity.ending, ())):
            try:
                if folder.record()["id"] == identity.id:
                    return folder
            except DamagedError:
                return folder
        return RunFolder(self._out / identity.name)


def folder_of(settings: Settings, identity: Identity) -> RunFolder:
    return Catalogue(settings.options.out).folder_of(identity)


def stored_config(folder: RunFolder, out: Path) -> Config:
    """The run's config as it applies in `out`, to which it may have been moved together with its scenario."""
    config = folder.config()

    def found(value: Any, key: str) -> Any:
        if isinstance(value, list):
            return [found(item, key) for item in value]
        if not isinstance(value, str) or Path(value).exists() or value in map(str, copies.get(key, ())):
            return value
        moved = (out / os.path.relpath(value, config["out"])).resolve()
        return str(moved) if moved.exists() else value

    copies, env = inputs.kept(folder, out), config["env"]
    files = {key: found(env[key], key) for key in env if key == "sumocfg" or key.endswith(("_file", "_files"))}
    return config | {"out": str(out), "env": env | files}


def stored_settings(folder: RunFolder) -> Settings:
    """The settings of a run, which reads its own copies of its scenario and its source."""
    out = folder.path.resolve().parent
    settings = with_kept_inputs(resolve(stored_config(folder, out)), folder, out)
    if settings.options.source:
        settings = replace(settings, options=replace(settings.options, source=folder.source_file))
    return settings


def with_kept_inputs(settings: Settings, folder: RunFolder, out: Path, but: Collection[str] = ()) -> Settings:
    """`but` are the keys whose files the user has just named, which are read where they lie."""
    copies = {key: files for key, files in inputs.kept(folder, out).items() if key not in but}
    if not copies or not hasattr(settings.env, "reading"):
        return settings
    return replace(settings, env=settings.env.reading(copies))


def edited_inputs(settings: Settings) -> Sequence[Path]:
    """The user's files that differ from the copies which these settings read in their place."""
    edited = []
    for files in getattr(settings.env, "named_inputs", dict)().values():
        for name, copy in files:
            with suppress(OSError):
                edited += [name] * (file_digest(name) != file_digest(copy))
    return edited
