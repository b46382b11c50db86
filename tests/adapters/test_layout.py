"""The layout and its padding, on a street of three signals: A0, B0 and C0 from west to east."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

from tlcrl.adapters import TrafficGym, TrafficParallel
from tlcrl.errors import UserError
from tlcrl.interface import MOVEMENT_FEATURES
from tlcrl.traffic.tools import run_tool

PAD = {"movements": 9, "greens": 5, "lanes": 7}


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """The blocks are 1,500 m long, and the second is one-way, eastwards."""
    folder = tmp_path_factory.mktemp("street")
    shape = ("--grid.x-number", 3, "--grid.y-number", 1, "--grid.length", 1500, "--grid.attach-length", 100)
    run_tool(
        "netgenerate",
        "--grid",
        *shape,
        "--tls.set",
        "A0,B0,C0",
        "--remove-edges.explicit",
        "C0B0",
        "-o",
        folder / "n.net.xml",
    )
    (folder / "r.rou.xml").write_text(
        '<routes><flow id="f" from="left0A0" to="C0right0" end="60" period="3"/></routes>'
    )
    return "env=sumo", f"env.net_file={folder}/n.net.xml", f"env.route_files={folder}/r.rou.xml", "env.end=60"


@pytest.mark.parametrize(
    ("signals", "feeds"), [("null", [[0, 1, 0], [1, 0, 1], [0, 0, 0]]), ("[A0,C0]", [[0, 1], [0, 0]])]
)
def test_a_signal_feeds_the_next_controlled_ones_in_the_direction_of_traffic(street, signals, feeds):
    with closing(TrafficParallel(*street, f"env.signals={signals}")) as env:
        layout = env.layout
        assert layout.feeds.tolist() == feeds
        assert (layout.positions[-1] - layout.positions[0]).tolist() == [3000, 0]
        assert layout.legal.sum(axis=1).tolist() == [env.action_space(signal).n for signal in layout.signals]
        assert (layout.movements.max(axis=1)[layout.legal] == 2).all()


def played(env):
    with closing(env):
        env.reset(seed=0)
        return [env.step(np.full(len(env.action_space), number // 4 % 2)) for number in range(10)][-1]


@pytest.mark.parametrize("abstraction", ["movement", "queue", "queue_phase", "matrix"])
def test_padding_adds_zeros_and_keeps_each_feature_in_its_place(street, abstraction):
    keys = (*street, f"abstraction={abstraction}")
    plain, reward, *_ = played(TrafficGym(*keys))
    env = TrafficGym(*keys, pad=PAD | {"signals": 4})
    padded, padded_reward, *_, info = played(env)
    assert padded_reward == reward < 0
    assert padded in env.observation_space
    assert padded.sum() == pytest.approx(plain.sum())
    assert (env.layout.signals[3], env.layout.legal[3].any(), env.layout.feeds.shape) == ("", False, (4, 4))
    assert [mask.tolist()[2:] for mask in info["action_mask"]] == [[0, 0, 0]] * 4
    if abstraction == "queue_phase":  # four lanes, and then the phases
        assert padded.shape[-1] == 7 + 2 * 5
        padded = np.delete(padded, [4, 5, 6], axis=-1)
    if abstraction == "movement":
        assert padded.shape[-2:] == (9, MOVEMENT_FEATURES + 3 * 5)
    np.testing.assert_array_equal(padded[tuple(map(slice, plain.shape))], plain)


@pytest.mark.filterwarnings("ignore:.*not having a spec")
def test_the_libraries_accept_padded_spaces(street):
    with closing(TrafficGym(*street, "abstraction=movement", pad=PAD | {"signals": 4})) as env:
        check_env(env, skip_render_check=True)
    with closing(TrafficParallel(*street, "abstraction=movement", pad=PAD)) as env:
        parallel_api_test(env, num_cycles=15)


@pytest.mark.parametrize(("pad", "message"), [({"signals": 2}, "this map needs 3"), ({"phases": 9}, "one of signals")])
def test_padding_that_cannot_be_done_is_refused(street, pad, message):
    with pytest.raises(UserError, match=message):
        TrafficGym(*street, pad=pad)


def test_the_manuals_two_maps_have_the_same_spaces():
    manual, script = (Path(__file__).parents[2] / "docs/adapters.md").read_text(), {}
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[2], script)
    assert [sum(map(bool, script[name].layout.signals)) for name in ("small", "large")] == [1, 5]
