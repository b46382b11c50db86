import os
from pathlib import Path

import pytest

os.environ["WANDB_ERROR_REPORTING"] = "false"
os.environ["WANDB_MODE"] = "disabled"
os.environ["TLCRL_LAUNCHER"] = "local"  # never the developer's own cluster
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("WANDB_API_KEY", None)

SCENARIOS = Path(os.environ.get("TLCRL_SCENARIOS", Path(__file__).parents[2] / "shared" / "scenarios"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TLCRL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def scenarios():
    """The folder of real networks, which are not ours to distribute."""
    if not SCENARIOS.is_dir():
        pytest.skip(f"no real networks in {SCENARIOS}; set TLCRL_SCENARIOS")
    return SCENARIOS
