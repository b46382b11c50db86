import pytest

from tests.scenarios import cityflow_town


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """The overrides for five minutes on two crossings of four greens."""
    return f"env.sumocfg={cityflow_town.build(tmp_path_factory.mktemp('baselines'))}", "env.all_red=0"
