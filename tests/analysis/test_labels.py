from tlcrl.analysis.labels import name_apart
from tlcrl.composition import compose
from tlcrl.runs.identity import identify


def labels(*commands):
    return name_apart([identify(compose(*command.split())).settings for command in commands])


def test_baselines_and_switched_off_keys_add_nothing_to_labels():
    found = labels("agent=bdqn heads=4", "agent=bdqn prior=true", "agent=dqn", "agent=constant", "agent=random")
    assert found == ["bdqn, 4 heads", "bdqn, 10 heads, prior", "dqn", "constant", "random"]


def test_a_swept_key_is_named_briefly():
    assert labels("agent.lr=2.5e-5", "agent.lr=1e-3") == ["lr=2.5e-5", "lr=1e-3"]
    assert labels("abstraction=queue", "abstraction=matrix") == ["queue", "matrix"]
    assert labels("agent.double=true", "agent.double=false") == ["double", "no double"]


def test_presets_that_differ_in_many_keys_go_by_their_names():
    one = {"agent.name": "a", "heads": 1} | {f"agent.key{n}": 0 for n in range(9)}
    other = {"agent.name": "b", "heads": 1} | {f"agent.key{n}": 1 for n in range(9)}
    assert name_apart([one, other, other | {"agent.key7": 5}]) == ["a, key7=0", "b, key7=1", "b, key7=5"]


def test_a_baseline_s_reward_is_named_only_to_tell_it_from_itself():
    assert labels("reward=wait", "agent=random") == ["dqn", "random"]
    assert labels("agent=random reward=wait", "agent=random reward=delay") == [
        "random, wait reward",
        "random, delay reward",
    ]


def test_values_that_round_alike_still_get_labels_of_their_own():
    assert len(set(labels("agent.gamma=0.999991", "agent.gamma=0.999992"))) == 2


def test_a_line_keeps_its_label_and_colour_in_the_panels_of_presets_with_different_keys(sweep):
    for reward in ({"reward.name": "delay", "reward.blocking": 10}, {"reward.name": "throughput"}):
        for heads in (1, 4):
            sweep.add([-20, -10], keys=reward | {"heads": heads})
    table = sweep.draw_spec("{metric: delay, panels: reward}").dropna(subset="colour")
    assert list(table["label"]) == ["dqn", "dqn, 4 heads"] * 2
    assert table["colour"].nunique() == 2
