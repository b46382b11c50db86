import os
import threading

import pytest

from tests.tracking.stand_in import KEY, StandIn
from tlcrl.tracking import account, mirror


@pytest.fixture
def server(monkeypatch, tmp_path):
    """The stand-in, with the client logged in to it and cut off from the developer's own account and files."""
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    with StandIn() as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=(0.01,), daemon=True).start()
        home = tmp_path / "home"
        home.mkdir()
        monkeypatch.chdir(home)
        for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "WANDB_DIR"):
            monkeypatch.setenv(name, str(home))
        monkeypatch.setenv("NETRC", str(home / ".netrc"))
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        monkeypatch.setenv("WANDB_SILENT", "true")
        monkeypatch.setenv("WANDB_BASE_URL", stand_in.url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        monkeypatch.setattr(mirror, "GRACE", 60)  # a busy machine is no outage
        yield stand_in
        stand_in.answering.set()
        account.disconnect()
        stand_in.shutdown()
