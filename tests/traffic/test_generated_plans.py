"""Random signal plans, run in SUMO under hostile requests and audited from its log. TLCRL_PLANS sets how many."""

import os
import re
from itertools import groupby, product

import numpy as np
import pytest

from benchmarks.audit import Limits, Witness, audit, read_signals
from benchmarks.signals import check
from tests.scenarios import towns
from tlcrl.errors import UserError

PLANS = int(os.environ.get("TLCRL_PLANS", "10"))


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return towns.crossroads(tmp_path_factory.mktemp("town"), "--sidewalks.guess", "--crossings.guess")


def random_stages(rng, groups, foes):
    """Sets of groups that do not conflict, until every group has been in one."""
    stages = []
    while missing := [group for group in groups if not any(group in stage for stage in stages)]:
        stage = []
        for group in [missing[0], *(groups[index] for index in rng.permutation(len(groups)))]:
            if group not in stage and not any(pair in foes for other in stage for pair in product(group, other)):
                stage.append(group)
        stages.append(stage)
    return stages


def random_plan(rng, signal):
    """Each group of links has its own yellow and red-amber, and ends and starts in its own time."""
    groups = [
        links
        for arm in range(0, 12, 3)
        for links in ([(arm, arm + 1), (arm + 2,)], [(arm, arm + 1, arm + 2)])[rng.integers(2)]
    ]
    groups += [(link,) for link in signal.walked]
    group_of = [next(group for group in groups if link in group) for link in range(16)]
    yellow = {group: 0 if group[0] in signal.walked else rng.integers(3, 6) for group in groups}
    red_amber = {group: rng.integers(3) * bool(yellow[group]) for group in groups}
    stages, seconds = random_stages(rng, groups, signal.foes), []
    for old, new in zip(stages, [*stages[1:], stages[0]], strict=True):
        ends = {group: rng.integers(4) for group in old if group not in new}
        starts = {}
        for group in [group for group in new if group not in old]:
            after = [end + max(yellow[foe], 2) for foe, end in ends.items() if signal.foes & set(product(foe, group))]
            starts[group] = max([*after, red_amber[group]]) + rng.integers(4)
        length = max(*starts.values(), *(end + yellow[group] for group, end in ends.items()))
        for now in range(-rng.choice([2, 9, 14, 25]), length):
            state = ["r"] * 16
            for link, group in enumerate(group_of):
                if (group in old and now < ends.get(group, length)) or now >= starts.get(group, length):
                    state[link] = "G"
                elif group in ends and now < ends[group] + yellow[group]:
                    state[link] = "y"
                elif group in starts and now >= starts[group] - red_amber[group]:
                    state[link] = "u"
            seconds.append("".join(state))
    return [(state, len(list(run))) for state, run in groupby(seconds)]


def written(rng, phases):
    """In any order, held together by `next`, and some with a minDur."""
    places = [0, *1 + rng.permutation(len(phases) - 1)] if rng.random() < 0.5 else list(range(len(phases)))
    rows = {}
    for index, (state, duration) in enumerate(phases):
        least = f'minDur="{duration - 2}"' if duration > 10 and rng.random() < 0.4 else ""
        rows[places[index]] = (
            f'<phase state="{state}" duration="{duration}" {least} next="{places[(index + 1) % len(phases)]}"/>'
        )
    head = f'<tlLogic id="C" programID="city" type="static" offset="{rng.integers(90)}">'
    return head + "".join(map(rows.get, sorted(rows))) + "</tlLogic>"


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.thorough] * (seed % 2)) for seed in range(PLANS)]
)
def test_no_requests_break_a_plans_times_even_at_the_least_maximum_red(net, seed):
    rng = np.random.default_rng(seed)
    program = written(rng, random_plan(rng, read_signals(net)["C"]))
    sumocfg = towns.configure(net, towns.flows(net, period=60) + towns.walks(period=45), program)
    keys = [
        f"env.{key}={rng.choice(values)}"
        for key, values in {
            "step_length": [1, 1, 0.5],
            "decision_interval": [1, 2, 5],
            "min_green": [0, 5, 7],
            "order": ["free", "free", "cyclic"],
            "yellow": ["null", "null", 4],
            "all_red": ["null", "null", "null", 1],
            "max_green": ["null", 40],
        }.items()
    ]
    with pytest.raises(UserError, match="least it can keep") as refusal:
        next(check(sumocfg, [*keys, "env.max_red=1"]))
    least = float(re.search(r"keep is ([\d.]+) s", str(refusal.value))[1])
    with pytest.raises(UserError, match=f"keep is {least:g} s"):
        next(check(sumocfg, [*keys, f"env.max_red={least - 0.5}"]))
    results = dict(check(sumocfg, [*keys, f"env.max_red={least + rng.choice([0, 0, 25])}"], towns.SECONDS))
    assert not [fault for faults in results.values() for fault in faults], (least, keys)


@pytest.mark.parametrize(
    ("kind", "shown"),
    [
        (None, "GGgrrrGGgrrr:9 yyyrrryyyrrr:3 rrrrrrrrrrrr:2 rrruuurrruuu:1 rrrGGgrrrGGg:9"),
        ("intergreen", "GGgrrrGGgrrr:9 yyyrrryyyrrr:3 rrrrrrrrrrrr:1 rrruuurrruuu:1 rrrGGgrrrGGg:9"),
        ("red-amber", "GGgrrrGGgrrr:9 yyyrrryyyrrr:3 rrrrrrrrrrrr:3 rrrGGgrrrGGg:9"),
        ("yellow", "GGgrrrGGgrrr:9 yyyrrryyyrrr:2 rrrrrrrrrrrr:3 rrruuurrruuu:1 rrrGGgrrrGGg:9"),
        ("minimum green", "uuurrruuurrr:1 GGgrrrGGgrrr:6 yyyrrryyyrrr:3 rrrrrrrrrrrr:9"),
        ("maximum red", "GGgrrrGGgrrr:125"),
        ("conflict", "GGgGGgGGgGGg:9"),
    ],
)
def test_the_audit_finds_each_kind_of_violation(kind, shown, tmp_path):
    plan = []
    for green in ("GGgrrrGGgrrr", "rrrGGgrrrGGg"):
        plan += [(re.sub("[Gg]", "u", green), 1), (green, 20), (re.sub("[Gg]", "y", green), 3), ("r" * 12, 2)]
    additional = towns.write(tmp_path / "plan.xml", "additional", towns.program("city", *plan))
    states = [phase[:12] for phase in shown.split() for _ in range(int(phase[13:]))]
    rows = "".join(f'<tlsState time="{time}" id="C" state="{state}"/>' for time, state in enumerate(states))
    witness = Witness()
    for time in range(1, len(states)):
        witness.note(time, [("car", time, "C", 4)])
    signals = read_signals(towns.crossroads(tmp_path), [additional])
    faults = audit(towns.write(tmp_path / "log.xml", "tlsStates", rows), signals, Limits(), witness)
    assert {each for each, _ in faults} == {kind} - {None}
