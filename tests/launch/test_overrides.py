import math
import subprocess
import sys

import pytest

from tlcrl.composition import Composer, compose
from tlcrl.config.overrides import read_overrides
from tlcrl.errors import UserError
from tlcrl.launch.study import Study, expand


def points(*typed, params=None, grids=None, samples=None, search_seed=0):
    study = Study(
        params=params or {}, grids=grids or {}, dry_run=False, show=False, samples=samples, search_seed=search_seed
    )
    return expand(study, read_overrides(typed))


def values(*typed, **study):
    return [point.values for point in points(*typed, **study)]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("env.signals=360082_360083", ["360082_360083"]),
        ("env.signals='360082_360083'", ["360082_360083"]),
        ("env.signals=[1_2, cluster_7_#3more,1e5]", [["1_2", "cluster_7_#3more", "1e5"]]),
        ("env.signals=null", [None]),
        ("env.sumocfg=/data/Köln (neu)/a=b [2]/it's.sumocfg", ["/data/Köln (neu)/a=b [2]/it's.sumocfg"]),
        ("env.sumocfg=Köln.sumocfg,Zürich.sumocfg", ["Köln.sumocfg", "Zürich.sumocfg"]),
        ("out=1e-3", ["1e-3"]),
        ("reward.table=Köln (neu).csv", ["Köln (neu).csv"]),
        ("hydra.launcher.partition=insy,general", ["insy,general"]),
        ("steps=50_000", [50000]),
        ("network.hidden=[8,8],[16]", [[8, 8], [16]]),
        ("seed=range(3)", [0, 1, 2]),
    ],
)
def test_paths_and_ids_are_taken_as_typed_and_the_rest_as_hydra_takes_it(argument, expected):
    assert list(read_overrides([argument]).values()) == [expected]


def test_a_comma_in_the_name_of_an_existing_file_sweeps_nothing(tmp_path):
    (file := tmp_path / "Delft, centre.sumocfg").touch()
    assert read_overrides([f"env.sumocfg={file}"]) == {"env.sumocfg": [str(file)]}


def test_compose_applies_interpolations_after_overrides_and_the_command_line_beats_presets(out):
    options = compose("agent=bdqn", "heads=3", "seed=7", "traffic_seed=${seed}", f"out={out}").options
    assert (options.heads, options.traffic_seed, options.out) == (3, 7, out)


def test_an_edited_config_is_read_again(own):
    file = own.folder / "reward" / "gated.yaml"
    assert compose("reward=gated", config_dir=own.folder).reward.fate == "dawdle"
    file.write_text("\ufeff" + file.read_text().replace("dawdle", "none").replace("\n", "\r\n"))
    assert compose("reward=gated", config_dir=own.folder).reward.fate == "none"


def test_a_users_config_that_ours_would_hide_is_refused(own):
    (own.folder / "reward" / "delay.yaml").write_text("name: mine")
    with pytest.raises(UserError, match=r"delay\.yaml would be ignored"):
        Composer(own.folder)


GRIDS = {"one": {"agent": "dqn", "seed": "range(3)"}, "many": {"agent": "bdqn", "heads": "4,10", "seed": 0}}


def test_a_typed_value_replaces_an_axis_only_where_the_study_has_it():
    assert values("heads=2", "seed=5", "episodes=1", grids=GRIDS) == [
        {"agent": "dqn", "seed": 5, "episodes": 1},
        {"agent": "bdqn", "heads": 2, "seed": 5, "episodes": 1},
    ]


def test_naming_one_of_a_studys_agents_picks_its_grid():
    assert values("agent=bdqn", grids=GRIDS) == [{"agent": "bdqn", "heads": heads, "seed": 0} for heads in (4, 10)]


def test_each_target_takes_the_source_with_its_own_seed_and_shared_settings():
    grids = {"to": {"reuse": "from", "source_policy": "0,final", "heads": "1,2"}, "from": {"heads": 4}}
    targets = [point for point in points("seed=0,1", "reward=delay,wait", grids=grids) if point.source]
    assert len(targets) == 16
    assert {target.source_policy for target in targets} == {0, None}
    assert all(target.source.values == target.values | {"heads": 4} for target in targets)


def test_a_random_search_is_seeded_crosses_its_draws_with_seeds_and_can_be_extended():
    ranges = ("agent.lr=log(1e-6,1e-2)", "agent.n_step=int(interval(1,3))")
    draws = values(*ranges, samples=400)
    rates = sorted(draw["agent.lr"] for draw in draws)
    assert 1e-6 <= rates[0] < rates[-1] <= 1e-2
    assert math.log10(rates[200]) == pytest.approx(-4, abs=0.4)
    assert {draw["agent.n_step"] for draw in draws} == {1, 2, 3}
    assert values(*ranges, "seed=0,1", samples=5) == [draw | {"seed": seed} for draw in draws[:5] for seed in (0, 1)]
    assert values(*ranges, samples=5, search_seed=1) != draws[:5]


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        (["agent.lr=log(1e-5,1e-3)"], "samples=N"),
        (["agent.lr=log(0,1)"], "above 0"),
        (["seed=range(0)"], "no values"),
        (["seed=range(1000)", "heads=range(1000)"], "limit"),
        (["seed=range(1000000000000)"], "limit"),
        (["heads"], "key=value"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_refused(typed, complaint):
    with pytest.raises(UserError, match=complaint):
        points(*typed)


def test_help_imports_nothing_heavy():
    code = "import sys; from tlcrl.cli import main; main(['--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "doctor" in words
    assert not {"torch", "numpy", "hydra", "pydantic"} & set(words)
