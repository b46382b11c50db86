import pickle
import re
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from gymnasium.error import InvalidAction, ResetNeeded
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test
from stable_baselines3.common import env_checker as sb3_checker

from tlcrl.adapters import TrafficGym, TrafficParallel
from tlcrl.adapters.sb3 import SharedPolicy
from tlcrl.errors import UserError

GRID = ("env=grid", "abstraction=queue_phase", "env.car_tm=20")
MANY = ("env=eastchester_heavy", "env.signals=null", "abstraction=queue_phase", "env.max_steps=12")
EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/adapters.md").read_text(), re.DOTALL)


@pytest.fixture
def make():
    with ExitStack() as stack:
        yield lambda adapter, *overrides, **keys: stack.enter_context(closing(adapter(*overrides, **keys)))


def play(env, **reset):
    """An episode that asks for the other green every 15 steps."""
    observation, _ = env.reset(**reset)
    observations, rewards, ends = [observation], [], (False, False)
    while not any(ends):
        observation, reward, *ends, info = env.step(len(rewards) // 15 % 2)
        observations.append(observation)
        rewards.append(reward)
    return np.array(observations), rewards, ends, info


@pytest.mark.filterwarnings("ignore:.*not having a spec", "error::UserWarning:gymnasium")
@pytest.mark.parametrize("overrides", [("env=grid",), GRID, MANY, ("env=deep_sea",)])
def test_gymnasium_accepts_it(make, overrides):
    check_env(make(TrafficGym, *overrides), skip_render_check=True)


@pytest.mark.filterwarnings("ignore:.*unconventional shape")
def test_stable_baselines_accepts_it(make):
    sb3_checker.check_env(make(TrafficGym, *GRID))


@pytest.mark.filterwarnings("error::UserWarning:pettingzoo")
def test_pettingzoo_accepts_it(make):
    parallel_api_test(make(TrafficParallel, *MANY), num_cycles=20)
    parallel_seed_test(lambda: make(TrafficParallel, *MANY), num_cycles=20)


def test_the_last_info_measures_the_episode_and_the_kind_of_end_is_right(make):
    _, rewards, ends, info = play(make(TrafficGym, *GRID), seed=0)
    assert ends == [True, False]
    assert (info["return"], info["length"]) == (pytest.approx(sum(rewards)), len(rewards))
    assert info["delay"] > 0

    _, rewards, ends, _ = play(make(TrafficGym, *GRID, "env.max_steps=9"), seed=0)
    assert (ends, len(rewards)) == ([False, True], 9)


def test_frames_are_stacked_with_the_newest_last(make):
    single = play(make(TrafficGym, *GRID, "abstraction.frames=1"), seed=3)[0][:, 0]
    stacked = play(make(TrafficGym, *GRID, "abstraction.frames=3"), seed=3)[0]
    np.testing.assert_array_equal(stacked[2:], np.stack([single[:-2], single[1:-1], single[2:]], axis=1))
    assert (stacked[0] == single[0]).all()


def test_a_seed_fixes_a_sequence_of_new_traffic_apart_from_evaluation_and_testing(make):
    def seeds(env, seed):
        return [env.reset(seed=seed)[1]["traffic_seed"], *(env.reset()[1]["traffic_seed"] for _ in range(300))]

    env = make(TrafficGym, "env=chain")
    training, evaluation = seeds(env, 2), seeds(make(TrafficGym, "env=chain", evaluation=True), 2)
    assert training == seeds(env, 2) != seeds(env, 3)
    assert len({*training, *evaluation}) == 602
    assert min(*training, *evaluation) >= 100


def test_traffic_follows_the_seed_while_another_environment_is_live(make, tmp_path):
    env = make(TrafficGym, *GRID)
    first, second = play(env, seed=1)[1], play(env)[1]
    assert first != second
    tested = play(env, options={"traffic_seed": 2, "sumo_output": tmp_path})[1]
    assert (tmp_path / "tripinfo-2.xml").exists()

    env.reset()
    with closing(pickle.loads(pickle.dumps(env))) as other:
        assert play(other, seed=1)[1] == first
        assert play(other, seed=5, options={"traffic_seed": 2})[1] == tested


def test_masks_show_what_will_be_carried_out(make):
    env = make(TrafficGym, *GRID)
    _, info = env.reset(seed=0)
    refused = 0
    for number in range(20):
        mask, request = info["action_mask"], number % 2
        assert env.action_masks().tolist() == mask.astype(bool).tolist()
        info = env.step(request)[-1]
        assert (info["executed"] == request) == bool(mask[request])
        refused += not mask[request]
    assert 0 < refused < 20


def test_both_interfaces_play_the_same_episode(make):
    joint, parallel = make(TrafficGym, *MANY), make(TrafficParallel, *MANY)
    joint.reset(seed=4)
    parallel.reset(seed=4)
    joint.action_space.seed(0)
    assert len(parallel.agents) > 1
    while parallel.agents:
        action = joint.action_space.sample()
        observation, reward, _, truncated, info = joint.step(action)
        observations, rewards, _, cut, infos = parallel.step(dict(zip(parallel.agents, action, strict=True)))
        np.testing.assert_array_equal(observation, list(observations.values()))
        assert reward == pytest.approx(sum(rewards.values()))
        assert set(cut.values()) == {truncated}
    assert {each["delay"] for each in infos.values()} == {info["delay"]}


def test_a_shared_policy_may_ask_for_a_green_that_a_signal_lacks(make, scenarios):
    sumocfg = scenarios / "cologne8" / "cologne8.sumocfg"
    parallel = make(TrafficParallel, "env=sumo", f"env.sumocfg={sumocfg}", "abstraction=queue", "env.max_steps=2")
    env = SharedPolicy(parallel)
    assert len({space.n for space in parallel.action_spaces.values()}) > 1
    env.reset()
    actions = np.full(env.num_envs, env.action_space.n - 1)
    assert not env.step(actions)[2].any()
    observations, _, dones, infos = env.step(actions)
    assert dones.all() and all(info["TimeLimit.truncated"] for info in infos)
    assert not observations.any() and any(info["terminal_observation"].any() for info in infos)


def test_misuse_is_refused(make):
    with pytest.raises(UserError, match="baseline"):
        TrafficGym("agent=random")
    with pytest.raises(UserError, match="TrafficGym"):
        TrafficParallel("env=chain")
    env = make(TrafficGym, *GRID, "env.max_steps=1")
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset()
    for action in (2, -1, 0.5, [0, 1]):
        with pytest.raises(InvalidAction):
            env.step(action)
    env.step(0)
    with pytest.raises(ResetNeeded):
        env.step(0)


def test_the_manuals_gymnasium_example_trains_and_evaluates():
    script = {}
    exec(EXAMPLES[0], script)
    assert script["model"]._n_updates > 0
    assert all(episode["delay"] > 0 for episode in script["model"].ep_info_buffer)
    assert len(script["eval_env"].get_episode_rewards()) == 2


def test_the_manuals_pettingzoo_example_trains_and_evaluates():
    script = {}
    exec(EXAMPLES[1], script)
    assert script["model"]._n_updates > 0 and script["model"].n_envs > 1
    assert script["mean_return"] < 0
