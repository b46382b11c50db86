import shutil

import pytest
import torch

from tests.runs.jobs import LEARNER, QUICK, assert_same_run, train, weights
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs import preflight
from tlcrl.runs.evaluation import evaluate
from tlcrl.runs.identity import identify
from tlcrl.runs.policy import Policy

SMALL = (*QUICK, *LEARNER, "env.box=36", "episodes=3")
FROM = ("queue", "matrix", "movement")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    out = tmp_path_factory.mktemp("sources")
    return {name: train(out, *SMALL, f"abstraction={name}", "prior=true", "policy_every=50") for name in FROM}


def test_a_source_keeps_its_policy_at_the_start_every_n_steps_and_at_the_end(sources):
    run = sources["queue"]
    last = run.status()["env_step"]
    assert {int(file.stem) for file in run.path.glob("policies/*")} == {*range(0, last, 50), last}


@pytest.mark.parametrize("source", FROM)
@pytest.mark.parametrize("target", ["matrix", "queue_phase"])
def test_a_fresh_agent_plays_as_its_source_and_never_changes_it(tmp_path, sources, source, target):
    keys = (f"abstraction={target}", "heads=3", "agent.reward_scale=0.25", "eval.episodes=2")
    run = train(tmp_path, *SMALL, *keys, f"source={sources[source].path}")
    first = run.rows()[0]
    assert first["return"] == evaluate(sources[source].path, first["traffic_seeds"])["return"]
    kept = Policy.load(run.path).source.content["weights"]
    torch.testing.assert_close(kept, weights(sources[source]), rtol=0, atol=0)


def test_a_run_outlives_its_source_and_can_be_a_source_itself(tmp_path, sources):
    folder = shutil.copytree(sources["matrix"].path, tmp_path / "source")
    keys = (*SMALL, f"source={folder}/policies/50.pt")
    whole = train(tmp_path / "whole", *keys)
    train(tmp_path / "orphan", *keys, stop_after=80)
    shutil.rmtree(folder)
    assert_same_run(train(tmp_path / "orphan", *keys), whole)
    assert_same_run(train(tmp_path / "orphan", *keys, "restart=true"), whole)
    first = train(tmp_path / "next", *SMALL, "abstraction=queue", f"source={whole.path}").rows()[0]
    assert first["return"] == evaluate(whole.path, first["traffic_seeds"])["return"]


def test_the_sources_step_is_part_of_a_runs_identity(sources):
    paths = [sources["queue"].path, *map(sources["queue"].policy_file, (None, 0, 50))]
    folder, final, *earlier = (identify(compose(*SMALL, f"source={path}")).id for path in paths)
    assert folder == final
    assert len({final, *earlier}) == 3


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ("agent.gamma=0.5", "agent.gamma=.*, not 0.5"),
        ("env.decision_interval=2", "env.decision_interval=1.0, not 2.0"),
        ("reward=wait", "reward.name=van_der_pol, not wait$"),
        ("reward.switch=0.1", "reward.switch=1.5, not 0.1"),
        ("env=woodhull", "other actions"),
        ("env.box=40", r"frames of shape \[36, 36\], not \[40, 40\]"),
        ("env.cell=2", "env.cell=4, not 2"),
    ],
)
def test_a_source_whose_values_mean_something_else_is_refused(sources, key, reason):
    keys = [k for k in SMALL if key != "env=woodhull" or not k.startswith("env.")]
    with pytest.raises(UserError, match=f"cannot be reused: .*{reason}"):
        preflight.check(compose(*keys, key, f"source={sources['matrix'].path}"))
