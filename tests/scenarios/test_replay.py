import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageSequence

from tlcrl.cli import main
from tlcrl.composition import compose
from tlcrl.inspection import film
from tlcrl.inspection.streets import GREEN, RED, YELLOW
from tlcrl.runs import job
from tlcrl.store.folder import find_runs

SHORT = ("start=10", "seconds=20", "speed=20", "pixels=320")


def train(out, *overrides):
    job.run(compose(*overrides, f"out={out}", "steps=5", "eval.every=0", "wandb.mode=disabled"))
    return f"run={find_runs(out)[0].path}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("runs"), "agent=random")


@pytest.fixture(autouse=True)
def no_display(monkeypatch, tmp_path):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.chdir(tmp_path)


def frames_of(path):
    with Image.open(path) as gif:
        return np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)])


def test_an_episode_becomes_a_small_gif_of_moving_cars_and_changing_lights(run, tmp_path):
    assert main(["replay", run, *SHORT, "metres=80"]) == 0
    frames = frames_of("replay.gif")
    assert frames.shape == (20, 240, 320, 3) and (tmp_path / "replay.gif").stat().st_size < 50_000
    street = frames[:, 100:140, :130]
    assert len({frame.tobytes() for frame in street}) > 5
    for colour in (GREEN, YELLOW, RED):
        assert (frames == list(bytes.fromhex(colour[1:]))).all(axis=-1).any()


def test_the_seed_and_the_overrides_pick_the_episode(run):
    variants = {"a": (), "b": (), "c": ("seed=3",), "d": ("env.car_pr=0.9",)}
    for name, keys in variants.items():
        assert main(["replay", run, *SHORT, f"to={name}.gif", *keys]) == 0
    a, b, c, d = (frames_of(f"{name}.gif")[:, 40:200].tobytes() for name in variants)
    assert a == b and len({a, c, d}) == 3


def test_a_learners_policy_is_played(tmp_path):
    learner = train(tmp_path / "runs", "agent=dqn", "abstraction=queue")
    assert main(["replay", learner, *SHORT]) == 0 and len(frames_of("replay.gif")) == 20


def test_frames_between_two_steps_show_vehicles_part_of_the_way():
    def moment(time, x):
        return film.Moment(time, {("vehicle", "a"): np.array([[x, 0], [x - 5, 0]])}, frozenset(), {})

    frames = film.resample([moment(10, 0), moment(11, 10), moment(12, 500)], period=0.4)
    assert [frame.bodies["vehicle", "a"][0, 0] for frame in frames] == pytest.approx([0, 4, 8, 10, 10])  # a teleport


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffmpeg")
def test_a_video_holds_every_frame(run):
    assert main(["replay", run, *SHORT, "pixels=333", "to=-a b.mp4"]) == 0
    probe = ["ffprobe", "-v", "error", "-show_entries", "stream=nb_frames", "-of", "csv=p=0", "./-a b.mp4"]
    assert subprocess.check_output(probe, text=True).strip() == "20"


@pytest.mark.parametrize(
    ("key", "complaint"),
    [
        ("gui=true", "needs a display"),
        ("to=replay.txt", "should end in .gif"),
        ("to=absent/replay.gif", "cannot be written"),
        ("signal=nowhere", "the run controls centre"),
        ("start=5000", "the episode is over"),
        ("seconds=1e6", "is the most"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, key, complaint, capsys, tmp_path):
    assert main(["replay", run, key]) == 2
    assert complaint in capsys.readouterr().err and not list(tmp_path.iterdir())
