import json
from dataclasses import replace

import pandas as pd
import pytest
import wandb

from tests.tracking.folders import new_run, row, write
from tlcrl.analysis import load_runs
from tlcrl.commands import sync
from tlcrl.errors import UserError
from tlcrl.store.folder import find_runs
from tlcrl.tracking import upload
from tlcrl.tracking.contents import Contents
from tlcrl.tracking.pull import pull


@pytest.fixture
def out(tmp_path):
    return tmp_path / "runs"


@pytest.fixture
def pulled(tmp_path):
    return lambda: pull("tlcrl", tmp_path / "pulled")


def synced(out, *arguments):
    return sync.main([f"out={out}", *arguments]) == 0


def test_a_pulled_folder_equals_the_one_that_was_synced(server, out, pulled):
    rows = [row(episode, loss=None if episode else float("nan")) for episode in range(1100)]  # over a page of history
    local = write(new_run(out, study="Köln"), rows)
    local.tests_file.write_text(json.dumps(row(3, "test", overrides=[])) + "\n")
    assert synced(out)

    (copy,) = pulled()

    assert copy.path.name == local.path.name
    for file in ("metrics.jsonl", "tests.jsonl", "run.json", "config.yaml"):
        assert (copy.path / file).read_bytes() == (local.path / file).read_bytes()
    assert copy.studies() == ["Köln"]
    assert copy.status().items() <= local.status().items() and copy.status()["state"] == "done"


def test_sync_sends_only_what_is_missing(server, out, pulled, capsys):
    local = write(new_run(out), [row(1), row(2)], "stopped")
    assert synced(out) and synced(out)
    assert "up to date" in capsys.readouterr().out.splitlines()[1]
    write(local, [row(1), row(2), row(3)])
    with local.metrics_file.open("a") as file:
        file.write('{"kind": "tr')
    local.enrol("later")
    assert synced(out)

    (run,) = server.runs.values()
    assert [(entry["env_step"], entry["train/return"]) for entry in run.history] == [
        (7, -1 / 4),
        (14, -1 / 5),
        (21, -1 / 6),
    ]
    assert run.fields["tags"] == ["later"]
    assert pulled()[0].studies() == ["later"]


def test_seeds_share_a_group_and_other_settings_do_not(server, out):
    folders = [new_run(out, seed=0), new_run(out, seed=1), new_run(out, traffic_seed=1)]
    for folder in folders:
        write(folder, [row(1)])
    assert synced(out, "project=lab/other")

    first, second, other = (server.runs[upload.wandb_id(folder)] for folder in folders)
    assert first.fields["groupName"] == second.fields["groupName"] != other.fields["groupName"]
    assert first.project == "other"


def test_an_evaluation_that_was_cut_does_not_come_back(server, out, pulled):
    local = write(new_run(out), [row(1), row(1, "eval")])
    assert synced(out)
    for rows in ([row(1)], [row(1), row(2), row(2, "eval")]):
        write(local, rows)
        assert synced(out)
        assert pulled()[0].rows() == rows


def test_a_fresh_start_gets_a_new_run_and_the_old_one_leaves_the_group(server, out, pulled):
    write(new_run(out), [row(1), row(2), row(3)])
    assert synced(out)
    rows = [row(1, delay=5.0)]
    write(new_run(out, restart=True), rows)
    assert synced(out)

    old, new = server.runs.values()
    assert (len(old.history), len(new.history)) == (3, 1)
    assert old.fields["groupName"] == "set-aside" != new.fields["groupName"]
    assert [folder.rows() for folder in pulled()] == [rows]


def test_the_analysis_gets_the_same_table_from_the_server_as_from_the_folders(server, out, pulled, tmp_path):
    for seed, state in enumerate(("done", "stopped")):
        folder = write(new_run(out, seed=seed, study="one"), [row(1), row(1, "eval", delay=seed / 3), row(2)], state)
    folder.tests_file.write_text(json.dumps(row(2, "test", scenario="grid", overrides=[], policy=None)) + "\n")
    write(new_run(out / "shorter_copy", seed=0, study="two"), [row(1)])
    assert synced(out)

    assert len(pulled()) == 3
    pd.testing.assert_frame_equal(load_runs(tmp_path / "pulled"), load_runs(out), check_exact=True)


def test_lost_rows_fail_the_sync_count_as_unfinished_and_are_sent_again(server, out, pulled, monkeypatch):
    monkeypatch.setattr(sync, "CONFIRMATION_PAUSES", (0,))
    local = write(new_run(out), [row(1), row(2)])
    server.keeps_rows = False
    assert not synced(out)
    assert pulled()[0].status()["state"] != "done"

    server.keeps_rows = True
    assert synced(out)
    assert pulled()[0].rows() == local.rows()


def test_a_damaged_or_refused_run_does_not_stop_the_others(server, out, capsys):
    damaged, refused, sound = (write(new_run(out, seed=seed), [row(1)]) for seed in range(3))
    damaged.metrics_file.write_text("{\n")
    server.deleted.add(upload.wandb_id(refused))
    assert not synced(out)
    errors = capsys.readouterr().err
    assert "damaged" in errors and "deleted" in errors
    assert list(server.runs) == [upload.wandb_id(sound)]


@pytest.mark.parametrize("mode", ["offline", "disabled"])
def test_sync_uploads_from_a_shell_that_keeps_training_offline(server, out, pulled, monkeypatch, mode):
    monkeypatch.setenv("WANDB_MODE", mode)
    local = write(new_run(out), [row(1)])
    assert synced(out)
    assert pulled()[0].rows() == local.rows()


def _copy_of(run, name, folder_name, studies=()):
    summary = json.loads(run.fields["summaryMetrics"])
    record = json.loads(summary["folder/record"]) | {"name": folder_name}
    summary |= {"folder/record": json.dumps(record), "folder/studies": json.dumps(studies)}
    return replace(run, name=name, fields=run.fields | {"summaryMetrics": json.dumps(summary)})


def test_pull_reads_every_page_of_runs_and_passes_over_foreign_ones(server, out, pulled):
    write(new_run(out), [row(1)])
    assert synced(out)
    (run,) = server.runs.values()
    server.runs |= {f"id{number}": _copy_of(run, f"id{number}", f"copy{number}") for number in range(55)}
    server.runs["foreign"] = replace(run, name="foreign", fields=run.fields | {"summaryMetrics": '{"loss": 1}'})
    assert len(pulled()) == 56

    server.runs = {run.name: run}
    (kept,) = pulled()
    assert list(kept.path.parent.iterdir()) == [kept.path]


@pytest.mark.parametrize("refused", ["Runs", "RunHistoryKeys", "RunParquetHistory", "HistoryPage"])
def test_a_pull_waits_out_a_429(server, out, pulled, monkeypatch, refused):
    monkeypatch.setattr("tlcrl.tracking.pull.RETRY_PAUSES", (0,))
    local = write(new_run(out), [row(1), row(2)])
    assert synced(out)
    refusals = [True]
    server.is_throttled = lambda operation, _: operation == refused and refusals and refusals.pop()
    assert pulled()[0].rows() == local.rows()
    assert not refusals


def test_a_pull_that_fails_on_one_run_keeps_the_others_and_fetches_them_only_once(
    server, out, pulled, tmp_path, monkeypatch
):
    monkeypatch.setattr("tlcrl.tracking.pull.RETRY_PAUSES", (0,))
    sound, limited = (write(new_run(out, seed=seed), [row(1), row(2)]) for seed in (0, 1))
    assert synced(out)
    asked, of_server = [], Contents.of_server

    def fetch(run):
        asked.append(run.name)
        if run.name == limited.path.name and asked.count(run.name) <= 2:
            raise wandb.errors.CommError("429: rate limit exceeded")
        return of_server(run)

    monkeypatch.setattr(Contents, "of_server", fetch)
    with pytest.raises(UserError, match=f"1 of 2 runs, such as {limited.path.name}"):
        pulled()
    assert [folder.rows() for folder in find_runs(tmp_path / "pulled")] == [sound.rows()]
    assert [folder.rows() for folder in pulled()] == [sound.rows()] * 2
    assert asked.count(sound.path.name) == 1


def test_names_from_the_server_stay_inside_the_target(server, out, pulled, tmp_path):
    local = write(new_run(out), [row(1)])
    assert synced(out)
    (run,) = server.runs.values()
    names = [("../escaped", []), (str(tmp_path / "escaped"), []), ("..", []), ("plain", ["../../../escaped"])]
    server.runs |= {f"id{number}": _copy_of(run, f"id{number}", *name) for number, name in enumerate(names)}

    assert [folder.path.name for folder in pulled()] == [local.path.name]
    assert not list(tmp_path.rglob("escaped"))


def test_pull_never_overwrites_a_real_run_and_pulled_runs_are_not_uploaded_again(server, out):
    local = write(new_run(out), [row(1)])
    assert synced(out)
    with pytest.raises(UserError, match="in the way"):
        pull("lab/tlcrl", out)
    assert find_runs(out) == [local]

    pull("lab/tlcrl", out / "copy")
    assert synced(out)
    assert len(server.runs) == 1


@pytest.mark.parametrize(("project", "message"), [("nowhere", "no tlcrl runs"), ("a/b/c", "ENTITY/PROJECT")])
def test_a_wrong_project_is_named(server, tmp_path, project, message):
    with pytest.raises(UserError, match=message):
        pull(project, tmp_path)


def test_sync_without_runs_says_where_it_looked(server, out):
    with pytest.raises(UserError, match="out=DIR"):
        synced(out)
