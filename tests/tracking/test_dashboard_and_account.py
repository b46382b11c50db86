import json

import psutil
import pytest

from tests.tracking.folders import new_run, row, write
from tests.tracking.stand_in import ENTITY, KEY
from tlcrl.commands import dashboard, sync
from tlcrl.errors import UserError
from tlcrl.tracking import account


def test_a_study_gets_a_grouped_workspace_for_each_scenario(server, tmp_path, capsys):
    rows = [row(1, loss=0.5), row(1, "eval", delay=3.0)]
    write(new_run(tmp_path, study="it's mine"), rows)
    write(new_run(tmp_path, "env.yellow=3", study="it's mine"), rows)
    write(new_run(tmp_path, "reward=wait", study="other"), rows)
    assert sync.main([f"out={tmp_path}"]) == 0

    assert dashboard.main(["study=it's mine"]) == 0

    assert capsys.readouterr().out.count(f"/{ENTITY}/tlcrl?nw=") == 2
    tasks = [json.loads(run.fields["config"])["task"]["value"] for run in server.runs.values()]
    chosen = set()
    for view in server.views:
        section = json.loads(view["spec"])["section"]
        panels = [panel["config"] for part in section["panelBankConfig"]["sections"] for panel in part["panels"]]
        assert {"eval/return", "eval/delay", "train/loss"} <= {panel["metrics"][0] for panel in panels}
        assert "train/epsilon" not in {panel["metrics"][0] for panel in panels}
        assert {(panel["xAxis"], panel["groupAgg"], panel["groupArea"]) for panel in panels} == {
            ("episode", "mean", "stderr")
        }
        (runs,) = section["runSets"]
        assert runs["grouping"] == [{"section": "run", "name": "group"}]
        task, retired, study = ((item["op"], item["value"]) for item in runs["filters"]["filters"])
        assert (retired, study) == (("NIN", ["set-aside"]), ("IN", ["it_s mine"]))
        chosen.add(task[1])
    assert len(set(tasks)) == 3 and chosen == {task for task in tasks if "wait" not in task}

    with pytest.raises(UserError, match="study=missing"):
        dashboard.main(["study=missing"])


def test_diagnosis_names_the_account_of_a_stored_login(server, monkeypatch, tmp_path):
    machine = server.url.removeprefix("http://")
    netrc = tmp_path / "home" / ".netrc"
    netrc.write_text(f"machine {machine} login user password {KEY}\n")
    monkeypatch.delenv("WANDB_API_KEY")
    assert account.diagnose() == (True, f"logged in to {server.url} as {ENTITY}")


def test_diagnosis_without_a_key_contacts_nobody(server, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    ok, message = account.diagnose()
    assert not ok and "wandb login" in message and not server.requests


@pytest.mark.parametrize("key", ["f" * 40, "not a key"])
def test_diagnosis_of_a_bad_key_says_to_renew_it_and_does_not_show_it(server, monkeypatch, key):
    monkeypatch.setenv("WANDB_API_KEY", key)
    ok, message = account.diagnose()
    assert not ok and "--relogin" in message and key not in message


def test_disconnecting_ends_a_client_process_that_does_not_respond(server):
    account.connect()
    (core,) = (child for child in psutil.Process().children() if child.name() == "wandb-core")
    core.suspend()
    account.disconnect()
    assert not core.is_running()
    assert account.diagnose()[0]
