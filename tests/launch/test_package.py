import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.launch.commands import CHECKOUT, LEARNER, SHORT, states
from tlcrl import cli
from tlcrl.launch import libraries
from tlcrl.traffic import tools


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_built_wheel_trains_and_draws_outside_the_checkout(tmp_path, out, own):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, CHECKOUT)  # by way of the sdist
    (wheel,) = tmp_path.glob("*.whl")
    top_level = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert top_level == {"tlcrl", "hydra_plugins"}
    assert "tlcrl/runs/pretrained.pt" in zipfile.ZipFile(wheel).namelist()

    # The dependencies are borrowed by a path, which leaves the editable install's own .pth file unread.
    venv.create(home := tmp_path / "venv", symlinks=True)
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-deps", "--no-index", wheel)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(str(Path(pytest.__file__).parents[1]))
    assert run(home / "bin/python", "-c", "import tlcrl; print(tlcrl.__file__)").startswith(str(packages))

    own.gate.unlink()
    sweep = ("-m", "agent=bdqn", "heads=2", "prior=true,false", "episodes=2", *SHORT, *LEARNER, "eval.every=1")
    run(home / "bin/tlcrl", "train", *sweep, *own.arguments, f"out={out}")
    assert states(out) == ["done", "done"]
    run(home / "bin/tlcrl", "figures", f"out={out}")
    assert list((out / "figures").glob("*.png"))


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_command_has_help(command, capsys):
    assert cli.main([command, "--help"]) == 0
    assert len(capsys.readouterr().out.splitlines()) >= 3


def test_doctor_names_the_package_for_a_missing_system_library(tmp_path, monkeypatch, capsys):
    (tmp_path / "libsumo.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert cli.main(["doctor"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert "apt-get install libgl1" in lines[0]
    assert [line.split()[0] for line in lines[:4]] == ["FAIL", "ok", "ok", "note"]


def test_the_container_installs_every_library_that_sumo_needs():
    text = (CHECKOUT / "launch/apptainer.def").read_text()
    assert [debian for debian, _ in tools.SYSTEM_LIBRARIES.values() if debian not in text] == []


def test_without_root_setup_prints_the_one_line_that_installs_what_sumo_lacks(monkeypatch, capsys):
    assert libraries.main() == 0
    monkeypatch.setitem(tools.SYSTEM_LIBRARIES, "libabsent.so.1", ("libabsent1", "libabsent1"))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert libraries.main() == 1
    line = capsys.readouterr().out.splitlines()[-1]
    assert line.startswith("sudo ")
    assert line.endswith(" libabsent1")
    assert "libgl1" not in line


@pytest.mark.parametrize(
    ("ci", "outcome"), [pytest.param("", "SKIPPED", marks=pytest.mark.thorough), ("true", "ERROR")]
)
def test_a_skipped_test_is_listed_with_its_reason_and_fails_in_ci(ci, outcome):
    name = "tests/analysis/test_rank.py::test_overrides_keep_a_path_as_it_was_typed"
    environment = os.environ | {"CI": ci, "TLCRL_SCENARIOS": "nowhere", "COLUMNS": "300"}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", name]
    done = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, check=False)
    assert f"{outcome} {name}" in done.stdout
    assert "no real networks in nowhere" in done.stdout
    assert done.returncode == bool(ci)
