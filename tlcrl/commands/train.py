"""usage: tlcrl train [-m] [--config-dir DIR] [--cfg job] [key=value ...]

  tlcrl train agent=bdqn heads=4 episodes=50              one run, in this process
  tlcrl train -m agent=bdqn heads=4,10 'seed=range(3)'    a sweep: every combination
  tlcrl train -m 'agent.lr=log(1e-5,1e-3)' samples=20     a random search; also interval(a,b), int(interval(a,b))
  tlcrl train experiment=exploration_grid seed=0,1        a study; a value given here replaces the study's own
  tlcrl train experiment=exploration_grid dry_run=true    its jobs, core-hours and disk, without running it

The same command again skips finished runs, resumes stopped ones and retries failed ones; a larger
`episodes` or `steps` continues them. Ctrl-C saves checkpoints first.

  -m, --multirun     sweep, on `hydra/launcher=local` or `slurm`; by default SLURM where a controller answers
  --config-dir DIR   a folder with config groups, and `_target_` modules, of your own
  --cfg job          print every key with its value, and run nothing; `--cfg hydra` prints those of the launcher
  --groups           list the config groups and their options

Exit code: 0 when all runs are done, 1 when one is not, 2 for a mistake in the command, 128 + the signal when stopped.
"""

import argparse
from typing import Any, cast

from hydra.core.plugins import Plugins

from tlcrl.composition import Composer
from tlcrl.config.overrides import read_overrides
from tlcrl.config.settings import COMPONENTS
from tlcrl.launch.sweep import show_config, sweep


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("tlcrl train", add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra"])
    parser.add_argument("--groups", action="store_true")
    command = parser.parse_intermixed_args(argv)

    composer = Composer(command.config_dir)
    if command.groups:
        for group in (*COMPONENTS, "experiment", "hydra/launcher"):
            print(f"{group}: {', '.join(composer.options(group))}")
        return 0
    if command.cfg:
        show_config(composer, command.overrides, of_launcher=command.cfg == "hydra")
        return 0
    if not command.multirun and not {"experiment", "+experiment"} & read_overrides(command.overrides).keys():
        return sweep(composer, command.overrides, single=True)
    unused = cast(Any, None)  # jobs are handed checked settings, not a Hydra context and a task
    planner = Plugins.instance().instantiate_sweeper(
        config=composer.master({}), hydra_context=unused, task_function=unused
    )
    return planner.sweep(command.overrides)
