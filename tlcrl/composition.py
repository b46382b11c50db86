"""Settings from command-line style overrides, for scripts and tests."""

from typing import cast

import hydra
from omegaconf import OmegaConf

from tlcrl.settings import Config, Settings, resolve


def compose(*overrides: str) -> Settings:
    """For example `compose("agent=bdqn", "heads=4")`."""
    with hydra.initialize_config_module("tlcrl.conf", version_base="1.3"):
        config = hydra.compose("config", list(overrides))
    return resolve(cast(Config, OmegaConf.to_container(config, resolve=True, throw_on_missing=True)))
