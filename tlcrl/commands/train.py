"""The Hydra application behind `tlcrl train`. Its help is in conf/hydra/help/tlcrl.yaml."""

import argparse
import functools
import itertools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import hydra
import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from tlcrl.commands import load
from tlcrl.config import hydra_setup
from tlcrl.config.overrides import as_sweep, bare, quoted
from tlcrl.errors import UserError

_SHORT_KEYS = {"+experiment": "experiment"} | {
    key: f"hydra.sweeper.{key}" for key in ("dry_run", "samples", "search_seed")
}
_COMPLETION = ("-sc", "--shell-completion")
_JOB_QUESTIONS = (["--cfg", "job"], ["--cfg=job"], ["-c", "job"])
_QUESTIONS = {"-h", "--help", "--hydra-help", "--version", "-c", "--cfg", "-i", "--info", *_COMPLETION}


@hydra.main(config_path="pkg://tlcrl.conf", config_name="config", version_base="1.3")
def train(config: DictConfig) -> None:
    """One run. Sweeps go through the sweepers in hydra_plugins/ instead."""
    load("tlcrl.commands.sweeps").run_single(config)  # which --help and tab completion do without


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("tlcrl train", add_help=False, allow_abbrev=False)
    parser.add_argument("-cd", "--config-dir")
    parser.add_argument("-m", "--multirun", action="store_true")
    known, words = parser.parse_known_args(argv)
    # What follows -sc is for the shell. Any other word is an override, unless it is a flag's value.
    typed = [
        word
        for before, word in itertools.pairwise(["", *words])
        if not word.startswith("-") and ("=" in word or not before.startswith("-")) and before not in _COMPLETION
    ]
    flags = ["--help" if word == "--groups" else word for word in words if word not in typed]
    overrides = _for_hydra(typed)
    keys = {bare(override.partition("=")[0]) for override in overrides}

    is_study = known.multirun or not keys.isdisjoint(("experiment", "hydra/sweeper"))
    if is_study and flags in _JOB_QUESTIONS and "hydra/sweeper" not in keys:
        overrides, flags = [*overrides, "hydra.sweeper.show=true"], []  # only the sweeper knows a study's own keys
    sweeps = is_study and _QUESTIONS.isdisjoint(flag.partition("=")[0] for flag in flags)
    if sweeps:
        overrides, flags = list(map(as_sweep, overrides)), [*flags, "--multirun"]
    elif keys & {"env.sumocfg", "env.net_file"} and not keys & {"env", "experiment"}:
        overrides.append("env=sumo")
    launches = (sweeps and "hydra.sweeper.show=true" not in overrides) or "hydra" in flags
    if known.config_dir:
        flags += ["--config-dir", str(hydra_setup.readable_configs(known.config_dir))]
    try:
        with _command_line([*overrides, *flags]), hydra_setup.default_launcher(_launcher if launches else None):
            train()
    except SystemExit as end:
        return int(end.code or 0)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if not sweeps:
            from tlcrl.composition import compose

            compose(*(word for word in overrides if not bare(word).startswith("hydra")), config_dir=known.config_dir)
        mistake = hydra_setup.explained(error)
        if "'hydra.launcher." in str(mistake) and "hydra/launcher" not in keys:
            mistake = UserError(
                f"{mistake}\nWhere no cluster is configured the launcher is local, whose only key is n_jobs."
            )
        raise mistake from None
    return 0


def _for_hydra(typed: list[str]) -> list[str]:
    pairs = (word.partition("=") for word in typed)
    return [quoted(_SHORT_KEYS.get(key, key) + equals + value) for key, equals, value in pairs]


@functools.cache
def _launcher() -> str:
    from tlcrl.launch import scheduler

    return "slurm" if scheduler.is_configured() else "local"


@contextmanager
def _command_line(arguments: list[str]) -> Iterator[None]:
    """Hydra reads sys.argv. Asked for full errors, it raises them, and they can be worded as tlcrl's others are."""
    argv, sys.argv = sys.argv, [sys.argv[0], *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    add_argument = argparse.ArgumentParser.add_argument

    # Hydra 1.3 gives one flag a help that is not a string, which Python 3.14 alone refuses.
    def add_with_text(parser: argparse.ArgumentParser, *names: str, **keys: Any) -> argparse.Action:
        if keys.get("help"):
            keys["help"] = str(keys["help"])
        return add_argument(parser, *names, **keys)

    argparse.ArgumentParser.add_argument = add_with_text  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        sys.argv, argparse.ArgumentParser.add_argument = argv, add_argument  # type: ignore[method-assign]
        _launcher.cache_clear()
