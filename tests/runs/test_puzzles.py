"""Exploration, on tasks where a broken prior cannot hide behind dense rewards."""

import numpy as np
import pytest

from benchmarks.deep_sea import training
from tests.runs.jobs import train
from tlcrl.puzzles import Chain, DeepSea, solved_at

SMALL = ("agent.batch_size=32", "episodes=500")


def returns(env, choose):
    step = env.reset(0)
    while not step.last:
        step = env.step(np.array([choose(step.frames[0][0])]))
    return env.finish()


@pytest.mark.parametrize("size", [5, 20])
def test_the_best_return_on_the_chain_is_twelve(size):
    env = Chain(size=size).environment(0)
    assert returns(env, lambda _: 1) == {"return": 12, "length": size + 9}
    assert returns(env, lambda _: 0)["return"] == pytest.approx((size + 9) / size)


def test_one_sequence_of_actions_reaches_the_treasure_and_it_is_not_a_constant_one():
    env, outcomes = DeepSea(size=6).environment(0), {}
    for number in range(2**6):
        outcomes[number] = returns(env, lambda frame, bits=number: bits >> (frame.argmax() // 6) & 1)
    (best,) = (number for number, outcome in outcomes.items() if outcome["return"] > 0)
    assert outcomes[best] == {"return": pytest.approx(0.99), "length": 6, "left_diagonal": 0}
    assert 0 < best < 2**6 - 1
    assert sum(outcome["left_diagonal"] for outcome in outcomes.values()) == 2**6 - 1


def test_bsuites_rule():
    def rows(misses):
        return [{"kind": "train", "episode": n, "left_diagonal": int(n <= misses)} for n in range(1, 300)]

    assert (solved_at(rows(90), size=2), solved_at(rows(99), size=2)) == (101, None)


@pytest.mark.parametrize(
    ("agent", "solves"), [("agent=bdqn heads=20 prior=true", True), ("agent=dqn", False)], ids=["priors", "dithering"]
)
def test_heads_with_priors_solve_a_deep_sea_that_dithering_does_not(agent, solves):
    assert (solved_at(training(10, *agent.split(), *SMALL), 10) is not None) == solves


@pytest.mark.thorough
def test_heads_with_priors_find_the_far_end_of_the_chain(tmp_path):
    run = train(tmp_path, "env=chain", "agent=bdqn", "prior=true", "agent.batch_size=32", "episodes=150")
    assert run.rows()[-1]["return"] == 12
