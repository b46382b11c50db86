"""Real jobs on a private SLURM. They mostly wait, and share one cluster."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from tests.launch.commands import LEARNER, SHORT, assert_same_results, start, states, wait_until
from tlcrl.composition import compose
from tlcrl.launch import private_slurm
from tlcrl.launch.scheduler import ask
from tlcrl.runs.preflight import check
from tlcrl.store.folder import find_runs

pytestmark = pytest.mark.xdist_group("slurm")
DETACH = "hydra.launcher.detach=true"


@pytest.fixture(scope="module")
def private_config():
    if reason := private_slurm.obstacle():
        pytest.skip(reason)
    with tempfile.TemporaryDirectory() as folder:
        yield private_slurm.start(Path(folder), cpus=2, array_limit=2)
        private_slurm.stop(Path(folder))


@pytest.fixture(autouse=True)
def cluster(private_config, away_from_real_clusters, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(private_config))
    monkeypatch.delenv("TLCRL_LAUNCHER")  # the controller answers, so SLURM is the default
    yield
    ask("scancel", "--user=root")


def queue():
    return ask("squeue", "--array", "--noheader", "--format=%i").split()


def set_partition(state):
    ask("scontrol", "update", "PartitionName=private", f"State={state}")


def test_runs_requeued_at_the_time_limit_end_as_if_uninterrupted(tlcrl, out, own, tmp_path):
    command = ("train", "-m", "seed=0,1", "episodes=6", *SHORT, *LEARNER, *own.arguments)
    packed = ("hydra.launcher.pack=2", "hydra.launcher.cpus_per_task=2", "hydra.launcher.timeout_min=10")
    assert tlcrl(*command, *packed, DETACH).code == 0
    wait_until(lambda: own.reached() == 2)
    (job,) = queue()
    # The limit now lies within the two minutes of warning, so SLURM gives it at its next check.
    ask("scontrol", "update", f"JobId={job}", "TimeLimit=2")
    wait_until(lambda: states(out) == ["stopped"] * 2)
    assert all(0 < run.status()["episode"] < 6 for run in find_runs(out))
    own.gate.unlink()
    wait_until(lambda: states(out) == ["done"] * 2)
    assert "Restarts=1" in ask("scontrol", "show", "job", job)
    tlcrl(*command, "hydra/launcher=local", f"out={tmp_path / 'straight'}")
    assert_same_results(out, tmp_path / "straight")


@pytest.mark.thorough
def test_a_detached_two_stage_study_outgrows_the_array_limit_and_runs_the_code_as_submitted(
    tlcrl, out, own, monkeypatch
):
    monkeypatch.setenv("WANDB_API_KEY", key := "0123456789abcdef" * 2 + "01234567")
    own.gate.unlink()
    command = ("train", "experiment=reuse_queue_to_matrix", "seed=0", "agent.lr=1e-4", "episodes=1", "policy_every=8")
    command += ("source_policy=0,1,2,3,final", "network.hidden=[8]", *SHORT, "wandb.mode=offline", *own.arguments)
    set_partition("DOWN")
    done = tlcrl(*command, "hydra.launcher.pack=2", DETACH)
    assert re.findall(r"Submitted (\d) runs? as \d+: (\d) job", done.text) == [("2", "1"), ("4", "2"), ("1", "1")]
    assert "7 runs: 7 queued" in tlcrl("status").text
    assert "7 already queued" in tlcrl(*command, DETACH).text
    assert len(queue()) == 4
    own.module.write_text("raise SystemExit('edited while queued')")
    set_partition("UP")
    wait_until(lambda: not queue())
    assert "7 runs: 7 done" in tlcrl("status").text
    assert not [file for file in out.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]
    (script, *_) = out.glob(".slurm/*/logs/*_submission.sh")
    python = script.read_text().splitlines()[-1].partition(" -u ")[0]
    found = subprocess.check_output(f"{python} -c 'import tlcrl.launch.pool as p; print(p.__file__)'", shell=True)
    assert Path(found.decode().strip()).is_relative_to(script.parents[1] / "code")


def test_cancel_stops_running_and_waiting_jobs_and_the_submitter_returns(tlcrl, out, own):
    command = ("-m", "agent=random", "seed=0,1", "hydra.launcher.array_parallelism=1", *SHORT, *own.arguments)
    with start(*command, f"out={out}") as submitter:
        wait_until(own.reached)
        running = find_runs(out)[0]
        assert f"  {running.owner()['job_id']}  " in tlcrl("status").text
        assert "2 stopped" in tlcrl("cancel").text
        assert "2 stopped" in submitter.communicate(timeout=60)[0]
    assert submitter.returncode == 1
    assert running.checkpoint_files[0].exists()
    wait_until(lambda: not queue())  # SLURM may still be clearing up after the job


def test_the_submitter_does_not_wait_for_a_job_that_died_without_a_word(tlcrl):
    done = tlcrl("train", "-m", "agent=constant", "hydra.launcher.setup=['kill -KILL $$']")
    assert done.code == 1
    assert "left SLURM's queue" in done.text
    assert "_log.out" in done.text


def test_jobs_run_in_the_container_with_the_resources_and_the_caches_of_the_preset(tlcrl, out, tmp_path, request):
    request.addfinalizer((environment := mock.patch.dict(os.environ)).stop)
    environment.start()
    del os.environ["TLCRL_CACHE"]
    (image := tmp_path / "an image.sif").touch()
    site = ("hydra/launcher=daic", "hydra.launcher.partition=private", "hydra.launcher.qos=null")
    held = ("+hydra.launcher.additional_parameters.hold=true", f"hydra.launcher.container={image}", DETACH)
    assert tlcrl("train", "-m", "seed=0,1", "agent.replay_size=1000000", *site, *held).code == 0
    (script,) = (file.read_text() for file in out.glob(".slurm/*/logs/*_submission.sh"))
    assert f"apptainer exec '{image}' python" in script
    assert "--cpus-per-task=2" in script
    amount, unit = re.search(r"--mem=(\d+)([MG])B", script).groups()
    needed = 2 * check(compose("agent.replay_size=1000000")).memory_bytes
    assert needed < int(amount) * {"M": 2**20, "G": 2**30}[unit] < 1.5 * needed
    assert list(out.glob(".cache/tlcrl/grid/*/*.net.xml"))
    assert "SLURM: JobHeld" in tlcrl("status").text


def test_a_site_of_the_users_own_reaches_sbatch_and_a_refusal_is_explained(tlcrl, own):
    (own.folder / "hydra" / "launcher").mkdir(parents=True)
    (own.folder / "hydra" / "launcher" / "mine.yaml").write_text("defaults: [slurm, _self_]\npartition: elsewhere")
    done = tlcrl("train", "-m", "--config-dir", own.folder, "hydra/launcher=mine", "agent=constant")
    assert done.code == 2
    assert "invalid partition specified: elsewhere" in done.text


def test_a_wandb_key_is_kept_out_of_batch_scripts(tlcrl, out):
    done = tlcrl("train", "-m", "hydra.launcher.setup=['export WANDB_API_KEY=secret']")
    assert done.code == 2
    assert "secret" not in done.text
    assert not out.exists()


def test_doctor_finds_the_cluster():
    done = subprocess.run(
        [Path(sys.executable).with_name("tlcrl"), "doctor"], capture_output=True, text=True, check=True
    )
    assert re.search(r"ok +SUMO.*ok +torch.*ok +SLURM .*private", done.stdout, re.DOTALL)


@pytest.mark.thorough
def test_an_optuna_search_runs_its_batches_on_the_cluster(tlcrl, out):
    search = ("hydra/sweeper=optuna", "agent.lr=log(1e-4,1e-2)", "hydra.sweeper.n_trials=3")
    done = tlcrl("train", "-m", *search, *SHORT, *LEARNER, "eval.every=1", "eval.episodes=1", "episodes=1")
    assert done.code == 0, done.text
    assert re.findall(r"Submitted (\d) run", done.text) == ["2", "1"]
    assert states(out) == ["done"] * 3
    assert "The best trial" in done.text
