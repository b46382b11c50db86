import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from tests.tracking.folders import new_run, options, row, write
from tests.tracking.stand_in import KEY
from tlcrl.commands import sync
from tlcrl.store import archive
from tlcrl.tracking import login, mirror
from tlcrl.tracking.mirror import mirrored
from tlcrl.tracking.pull import pull

JOB = """
import sys, types
from pathlib import Path
from tlcrl.store.folder import RunFolder
from tlcrl.tracking.mirror import mirrored

with mirrored(RunFolder(Path(sys.argv[1])), types.SimpleNamespace(mode=sys.argv[2], project="tlcrl", entity=None)):
    sys.stdin.read()
print("wandb" in sys.modules)
"""


@pytest.fixture
def folder(tmp_path):
    return new_run(tmp_path / "runs")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def alive(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if is_alive(process)]


def mirror_processes(folder, parent=None):
    """The follower, then W&B's own process."""
    (follower,) = (child for child in psutil.Process(parent).children() if str(folder.path) in child.cmdline())
    return [follower, *follower.children()]


def offline_runs(folder):
    return list(folder.path.glob("wandb/offline-run-*/*.wandb"))


def test_a_resumed_and_extended_job_continues_its_run_without_doubling_rows(server, folder, tmp_path, caplog):
    with mirrored(folder, options("auto")):
        write(folder, [row(1), row(2), row(3), row(3, "eval")])
    archive.save(folder.checkpoint_files[0], {"state": {}, "rows": ""})
    write(new_run(tmp_path / "runs", episodes=4), [row(1)], "running")
    with mirrored(folder, options("online")):
        write(folder, [row(1), row(2), row(3), row(4), row(4, "eval")])

    (run,) = server.runs.values()
    assert [entry["episode"] for entry in run.history if "train/return" in entry] == [1, 2, 3, 4]
    assert json.loads(run.fields["config"])["episodes"]["value"] == 4
    assert run.exit_code == 0
    assert pull("tlcrl", tmp_path / "pulled")[0].rows() == folder.rows()
    assert "tlcrl sync" not in caplog.text


def test_a_failure_passes_through_and_marks_the_run(server, folder):
    with pytest.raises(ZeroDivisionError), mirrored(folder, options("online")):
        write(folder, [row(1)], "failed")
        raise ZeroDivisionError
    assert [run.exit_code for run in server.runs.values()] == [1]


def test_without_a_login_nothing_of_wandb_is_started(server, folder, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    with mirrored(folder, options("auto")):
        assert not [child for child in psutil.Process().children() if str(folder.path) in child.cmdline()]
    assert not (folder.path / "wandb").exists()


def test_a_login_that_the_client_has_stored_is_found(server, monkeypatch):
    for name in ("WANDB_API_KEY", "WANDB_BASE_URL"):
        monkeypatch.delenv(name)
    assert not login.is_logged_in()
    command = [sys.executable, "-m", "wandb", "login", "--host", server.url, KEY]
    subprocess.run(command, check=True, env=os.environ | {"WANDB_BASE_URL": server.url}, capture_output=True)
    assert login.is_logged_in()


def test_a_project_may_be_named_with_its_team(server, folder):
    with mirrored(folder, replace(options("online"), project="team/city")):
        write(folder, [row(1)])
    (run,) = server.runs.values()
    assert (run.project, len(run.history)) == ("city", 1)
    assert any(b'"entity":"team"' in body for _, body in server.requests)


@pytest.mark.parametrize(("mode", "shell"), [("auto", "offline"), ("offline", "online")])
def test_offline_runs_send_nothing(server, folder, monkeypatch, caplog, mode, shell):
    monkeypatch.setenv("WANDB_MODE", shell)
    with mirrored(folder, options(mode)):
        write(folder, [row(1, "eval")])

    (file,) = offline_runs(folder)
    assert b"eval/return" in file.read_bytes()
    assert not server.requests and "tlcrl sync" not in caplog.text


def test_the_package_switches_error_reporting_off_before_the_client_is_loaded():
    probe = "import os, sys, tlcrl.tracking; print(os.environ['WANDB_ERROR_REPORTING'], 'wandb' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", probe], env={}, text=True) == "false False\n"


def test_disabled_imports_and_writes_nothing(server, folder):
    assert subprocess.check_output([sys.executable, "-c", JOB, folder.path, "disabled"], input=b"") == b"False\n"
    assert not (folder.path / "wandb").exists()


def test_auto_goes_offline_when_the_server_is_gone_and_says_so(server, folder, caplog):
    server.shutdown()
    server.server_close()
    with mirrored(folder, options("auto")):
        write(folder, [row(1)])
    assert offline_runs(folder)
    assert "tlcrl sync" in caplog.text


def test_online_without_a_login_trains_on_and_logs_what_to_do(server, folder, monkeypatch, caplog):
    monkeypatch.delenv("WANDB_API_KEY")
    with mirrored(folder, options("online")):
        write(folder, [row(1)])
    assert "wandb login" in (folder.path / "wandb" / "mirror.log").read_text()
    assert "mirror.log" in caplog.text and not server.requests


def test_a_server_that_hangs_is_given_up_and_sync_makes_good(server, folder, monkeypatch, caplog):
    monkeypatch.setattr(mirror, "GRACE", 0.5)
    with mirrored(folder, options("online")):
        until(lambda: server.runs)
        server.answering.clear()
        write(folder, [row(1), row(2)])
        processes = mirror_processes(folder)
    assert "tlcrl sync" in caplog.text
    until(lambda: not alive(processes))

    server.answering.set()
    assert sync.main([f"out={folder.path}"]) == 0
    assert [[entry["episode"] for entry in run.history] for run in server.runs.values()] == [[1, 2]]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR2])
def test_the_last_rows_arrive_after_slurm_has_signalled_every_process(server, folder, number):
    with mirrored(folder, options("online")):
        until(lambda: server.runs)
        for process in mirror_processes(folder):
            process.send_signal(number)
        write(folder, [row(1), row(2)], "stopped")
    assert [[entry["episode"] for entry in run.history] for run in server.runs.values()] == [[1, 2]]


def test_a_killed_job_leaves_no_process_behind_even_during_an_outage(server, folder):
    with subprocess.Popen([sys.executable, "-c", JOB, folder.path, "online"], stdin=subprocess.PIPE) as job:
        until(lambda: server.runs)
        server.answering.clear()
        processes = mirror_processes(folder, job.pid)
        job.kill()
    assert len(processes) == 2
    until(lambda: not alive(processes))


def test_sync_leaves_a_run_to_the_job_that_is_uploading_it(server, folder, capsys):
    write(folder, [row(1)], "running")
    with mirrored(folder, options("online")):
        until(lambda: server.runs)
        assert sync.main([f"out={folder.path}"]) == 0
    assert "left to its job" in capsys.readouterr().out
    assert [len(run.history) for run in server.runs.values()] == [1]


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_the_key_reaches_no_file_output_or_upload(server, folder, tmp_path, capfd, mode):
    with mirrored(folder, options(mode)):
        write(folder, [row(1)])
    assert sync.main([f"out={folder.path}"]) == 0
    pull("tlcrl", tmp_path / "pulled")

    assert os.environ["WANDB_API_KEY"] == KEY
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    sent = [body for _, body in server.requests]
    assert not any(KEY.encode() in content for content in (*written, *sent, "".join(capfd.readouterr()).encode()))
