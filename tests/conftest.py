import logging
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything that a test can ask for, so a skip there would hide a test that no longer runs."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI. {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def logging_as_found():
    """For `--info` and `--cfg`, Hydra leaves the root logger at DEBUG and writing to that test's output."""
    root = logging.getLogger()
    level, handlers = root.level, list(root.handlers)
    yield
    root.setLevel(level)
    for handler in root.handlers[:]:
        if type(handler) is logging.StreamHandler and handler not in handlers:
            root.removeHandler(handler)
