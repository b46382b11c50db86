import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tlcrl import cli


@pytest.fixture(autouse=True)
def away_from_real_clusters(tmp_path, monkeypatch):
    """SLURM's commands find no cluster unless a test starts its own. What commands change in this process is undone."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    (empty := tmp_path / "no-cluster.conf").touch()
    for key in [key for key in os.environ if key.startswith(("SLURM_", "SBATCH_", "APPTAINER_"))]:
        monkeypatch.delenv(key)
    monkeypatch.setenv("SLURM_CONF", str(empty))
    monkeypatch.setenv("TLCRL_LAUNCHER", "local")
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "Läufe (a=1, b)"


@pytest.fixture
def tlcrl(capsys, out):
    """Runs a command in this process, on the test's `out` unless another is given."""

    def command(name, *arguments):
        code = cli.main([name, f"out={out}", *map(str, arguments)])
        captured = capsys.readouterr()
        return SimpleNamespace(code=code, text=captured.out + captured.err)

    return command


@pytest.fixture
def own(tmp_path):
    """A user's config folder with `reward=gated`, which meets its fate for as long as `gate` exists."""
    folder, gate = tmp_path / "my configs", tmp_path / "gate"
    (folder / "reward").mkdir(parents=True)
    (folder / "reward" / "gated.yaml").write_text(
        f"name: gated\n_target_: own_reward.Gated\ngate: {gate}\nfate: dawdle"
    )
    module = Path(shutil.copy(Path(__file__).with_name("own_reward.py"), folder))
    gate.touch()
    yield SimpleNamespace(
        folder=folder,
        module=module,
        gate=gate,
        reached=lambda: len(list(tmp_path.glob("reached-*"))),
        arguments=("--config-dir", folder, "reward=gated"),
    )
    gate.unlink(missing_ok=True)
    sys.modules.pop("own_reward", None)
