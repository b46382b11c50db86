"""The `tlcrl` command. It imports only the sub-command that is asked for."""

import argparse
import ast
import os
import signal
import sys
from pathlib import Path

from tlcrl.commands import load
from tlcrl.config.own_code import open_own_folder
from tlcrl.errors import UserError

COMMANDS = {
    "train": ("tlcrl.commands.train", "train one agent, a sweep or a study"),
    "status": ("tlcrl.commands.status", "show the state of each run"),
    "cancel": ("tlcrl.commands.cancel", "stop a sweep at a checkpoint"),
    "clean": ("tlcrl.commands.clean", "free the checkpoints of finished runs"),
    "figures": ("tlcrl.commands.figures", "draw figures and tables"),
    "rank": ("tlcrl.commands.rank", "order the settings of a search by their score"),
    "evaluate": ("tlcrl.commands.evaluate", "play trained policies or rules on test traffic"),
    "report": ("tlcrl.commands.report", "compare controllers with a network's own plan, on one page"),
    "replay": ("tlcrl.commands.replay", "render an episode, or open it in sumo-gui"),
    "scenario": ("tlcrl.commands.scenario", "describe, build or download a scenario"),
    "sync": ("tlcrl.commands.sync", "upload runs to W&B"),
    "dashboard": ("tlcrl.commands.dashboard", "create a W&B workspace for a study"),
    "doctor": ("tlcrl.commands.doctor", "check SUMO, torch, SLURM and W&B"),
}
_COMPOSING = {"evaluate", "report"}  # they also take config groups from --config-dir
_HELP = {"-h", "--help"}


def main(argv: list[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in _HELP:
        print(_usage())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print("tlcrl", version("tlcrl"))
        return 0
    if name not in COMMANDS:
        print(f"error: {name} is not a command\n\n{_usage()}", file=sys.stderr)
        return 2

    module = COMMANDS[name][0]
    if name != "train" and _HELP.intersection(arguments):  # read, not imported, which would take seconds
        source = Path(__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")
        print(ast.get_docstring(ast.parse(source.read_bytes())))
        return 0

    _prepare_process()
    try:
        return load(module).main(arguments if name == "train" else _find_own_modules(name, arguments))
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE


def _find_own_modules(command: str, arguments: list[str]) -> list[str]:
    """Takes `--config-dir DIR` out, and lets stored runs import their `_target_` modules from there."""
    parser = argparse.ArgumentParser("tlcrl", add_help=False, allow_abbrev=False)
    parser.add_argument("-cd", "--config-dir")
    known, rest = parser.parse_known_args(arguments)
    if known.config_dir:
        folder = open_own_folder(known.config_dir)
        rest += [f"config_dir={folder}"] * (command in _COMPOSING)
    return rest


def _prepare_process() -> None:
    # These libraries size their pools when imported. Sweeps scale by processes, and `threads=` tells torch itself.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # Otherwise merely asking torch for a GPU makes it unusable in the pool's forked jobs.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    sys.path.append(str(Path.cwd()))  # for the user's own `_target_` modules


def _usage() -> str:
    commands = "\n".join(f"  {name:<11}{summary}" for name, (_, summary) in COMMANDS.items())
    return f"usage: tlcrl COMMAND [key=value ...]\n\n{commands}\n\n`tlcrl COMMAND --help` tells more."
