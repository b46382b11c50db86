"""Every Hydra program imports this module at its start, so the work is elsewhere and is imported late."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from tlcrl.commands import load


class Planner(Sweeper):
    """Checks all the jobs of a sweep, then launches those that are not finished."""

    def __init__(self, **_keys: Any) -> None:
        """The keys are read from the config, where they are checked with all the others."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.config, self.config_loader = config, hydra_context.config_loader

    def sweep(self, arguments: list[str]) -> None:
        load("tlcrl.commands.sweeps").run_sweep(self.config, self.config_loader, arguments)


class Optuna(Planner):
    """Lets Optuna choose each batch of jobs from the results of the ones before."""

    def sweep(self, arguments: list[str]) -> None:
        load("tlcrl.commands.sweeps").run_search(self.config, self.config_loader, arguments)
