"""The simulator's own process: episodes repeat, failures are named, and nothing is left behind."""

import contextlib
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from tests.scenarios.towns import configure, crossroads
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.assembly import make_environment


def environment(*keys):
    return contextlib.closing(make_environment(compose("agent=random", *keys)))


def delays_under_a_changing_heap(env, repeats):
    """The same episode again and again, while this process takes and frees memory at random."""
    noise, held, delays = np.random.default_rng(0), [], set()
    for _ in range(repeats):
        held = [*held[::2], *(np.empty(size) for size in noise.integers(130, 900, 3000))]
        rng, step = np.random.default_rng(0), env.reset(3)
        while not step.last:
            step = env.step(rng.integers([len(greens) for greens in env.actions]))
        delays.add(env.finish()["delay"])
    return delays


@pytest.mark.thorough
def test_cologne1_repeats_whatever_this_process_did_before(scenarios):
    """Within one process, about a third of these episodes end with another delay."""
    with environment(
        "env=sumo", f"env.sumocfg={scenarios}/cologne1/cologne1.sumocfg", "env.yellow=3", "env.end=27400"
    ) as env:
        assert len(delays_under_a_changing_heap(env, 8)) == 1


@pytest.mark.parametrize("name", [pytest.param("grid_heavy", marks=pytest.mark.thorough), "eastchester_heavy"])
def test_the_papers_maps_repeat_within_one_process(name):
    with environment(f"env={name}", "env.max_steps=500") as env:
        assert len(delays_under_a_changing_heap(env, 6)) == 1


def process_id(api):
    return os.getpid()


def test_each_episode_has_a_process_of_its_own_whose_death_is_reported(tmp_path):
    with environment("env=sumo", f"env.sumocfg={configure(crossroads(tmp_path))}") as env:
        step, first = env.reset(2), env.call(process_id)
        os.kill(first, signal.SIGKILL)
        with pytest.raises(UserError, match="SUMO stopped: its process crashed or was killed"):
            env.step(step.executed)
        env.step(env.reset(2).executed)
        assert env.call(process_id) not in (first, os.getpid())


def test_a_second_environment_does_not_disturb_the_first():
    with environment("env.max_steps=50") as one, environment("env.max_steps=50") as other:
        steps = one.reset(2), other.reset(2)
        while not steps[0].last:
            one.send(steps[0].executed), other.send(steps[1].executed)
            steps = one.receive(), other.receive()
        assert one.finish() == other.finish()


def test_simulators_sit_out_a_signal_to_the_whole_job_and_end_when_it_is_killed(tmp_path):
    script = f"""
import signal, sys
from tlcrl.composition import compose
from tlcrl.runs.assembly import make_environment
signal.signal(signal.SIGTERM, lambda *_: None)
env = make_environment(compose("agent=random", "env=sumo", "env.sumocfg={configure(crossroads(tmp_path))}"))
envs = [env, env.twin()]
steps = [each.reset(2) for each in envs]
while True:
    steps = [each.step(step.executed) for each, step in zip(envs, steps)]
    print("stepped", flush=True)
    sys.stdin.readline()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "process_group": 0}
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as job:
        assert job.stdout.readline() == "stepped\n"
        os.killpg(job.pid, signal.SIGTERM)
        print(file=job.stdin, flush=True)
        assert job.stdout.readline() == "stepped\n"
        family = psutil.Process(job.pid).children(recursive=True)
        job.kill()
    assert len(family) >= 3
    assert not [
        process for process in psutil.wait_procs(family, timeout=3)[1] if process.status() != psutil.STATUS_ZOMBIE
    ]
