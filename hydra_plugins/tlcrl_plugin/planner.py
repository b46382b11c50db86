"""Every Hydra program imports this module at its start, so the work is in tlcrl.launch and is imported late."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from omegaconf import DictConfig


class Planner(Sweeper):
    """Checks all the jobs of a sweep, then launches those that are not finished."""

    def __init__(self, **_keys: Any) -> None:
        """The keys differ from study to study, so `sweep` reads them for each."""

    def setup(self, *, config: DictConfig, **_context: Any) -> None:
        self.folders = [source.path for source in config.hydra.runtime.config_sources if source.schema == "tlcrl"]

    def sweep(self, arguments: list[str]) -> int:
        from tlcrl.composition import Composer
        from tlcrl.launch.sweep import sweep

        return sweep(Composer(*self.folders), arguments)
