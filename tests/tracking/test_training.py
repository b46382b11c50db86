import pandas as pd

from tlcrl.analysis import load_runs
from tlcrl.composition import compose
from tlcrl.runs import job
from tlcrl.store.folder import find_runs
from tlcrl.tracking.pull import pull

SMALL = ("abstraction=queue_phase", "env.car_tm=20", "env.max_steps=60", "eval.every=2", "eval.episodes=1")


def test_a_mirrored_run_that_was_extended_pulls_as_the_plain_uninterrupted_one(server, tmp_path):
    job.run(compose(*SMALL, "episodes=4", "wandb.mode=disabled", f"out={tmp_path / 'plain'}"))
    for episodes in (3, 4):  # the first ends with an evaluation that is off schedule
        job.run(compose(*SMALL, f"episodes={episodes}", f"out={tmp_path / 'mirrored'}"))

    (pulled,) = pull("tlcrl", tmp_path / "pulled")

    (run,) = server.runs.values()
    assert [entry["episode"] for entry in run.history if "train/delay" in entry] == [1, 2, 3, 4]
    assert pulled.rows() == find_runs(tmp_path / "plain")[0].rows()
    pd.testing.assert_frame_equal(load_runs(pulled.path), load_runs(tmp_path / "mirrored"), check_exact=True)
