"""Each learner improves on traffic. Its control is the same run with rewards that say nothing, and must not."""

import pytest

from tests.runs.jobs import train
from tlcrl.runs.evaluation import evaluate

TRAFFIC = ("env=grid", "env.car_tm=150", "env.max_steps=80", "env.decision_interval=3", "env.yellow=3", "eval.every=0")
DQN = ("steps=1200", "agent.learning_starts=100", "agent.train_every=2", "agent.lr_steps=1200", "exploration.steps=500")
LEARNERS = {
    "dqn": ("env.box=36", "network.hidden=[64]", *DQN),
    "bdqn": (
        "agent=bdqn",
        "heads=4",
        "prior=true",
        "abstraction=queue_phase",
        "network.hidden=[64]",
        "agent.lr=3e-3",
        *DQN,
    ),
    "movement_dqn": ("agent=movement_dqn", *DQN),
    "ppo": ("agent=ppo", "steps=1800", "agent.rollout_steps=120", "agent.batch_size=32", "agent.lr_steps=1800"),
}
UNINFORMED = ("reward.switch=0", "reward.emergency=0", "reward.delay=0", "reward.wait=0")


def delay(out, *overrides):
    return evaluate(train(out, *TRAFFIC, *overrides).path, seeds=range(5, 10))["delay"]


@pytest.fixture(scope="module")
def bar(tmp_path_factory):
    return 0.7 * delay(tmp_path_factory.mktemp("random"), "agent=random", "episodes=0")


@pytest.mark.parametrize(
    "learner",
    [pytest.param(keys, id=name, marks=[pytest.mark.thorough] * (name != "dqn")) for name, keys in LEARNERS.items()],
)
def test_it_leaves_random_signals_far_behind_but_only_if_the_reward_tells_it_how(tmp_path, bar, learner):
    assert delay(tmp_path, *learner) < bar < delay(tmp_path, *learner, *UNINFORMED)
