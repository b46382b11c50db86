"""Save W&B workspaces for a study: one for each scenario and reward, since these never share an axis.

project=NAME    PROJECT or ENTITY/PROJECT (the default of wandb.project)
study=NAME      only the runs of this experiment (all runs)
x=AXIS          episode, env_step or updates (episode)
"""

from collections.abc import Iterable
from typing import Literal

import wandb_workspaces.reports.v2 as reports
from wandb_workspaces import workspaces

from tlcrl.commands.arguments import parse
from tlcrl.composition import Composer
from tlcrl.config.schema import checked
from tlcrl.errors import UserError
from tlcrl.tracking import account
from tlcrl.tracking.pull import current_runs
from tlcrl.tracking.upload import RETIRED, label

_OUTCOME = ("return", "length")
_DIAGNOSTICS = ("loss", "q_mean", "disagreement", "epsilon")
_MOST_GROUPS = 100


@checked
class Arguments:
    project: str | None = None
    study: str | None = None
    x: Literal["episode", "env_step", "updates"] = "episode"


def main(argv: list[str]) -> int:
    arguments = parse(Arguments, argv)
    study = arguments.study and label(arguments.study)
    with account.connected() as api:
        entity, project = account.locate(api, arguments.project or Composer().fill({})[0]["wandb"]["project"])
        metrics: dict[str, set[str]] = {}
        for run in current_runs(api, f"{entity}/{project}").values():
            if not study or study in run.tags:
                metrics.setdefault(run.config["task"], set()).update(run.summary_metrics)
        if not metrics:
            raise UserError(f"study={arguments.study}: {entity}/{project} has no runs of it. Run `tlcrl sync` first.")
        for task, logged in sorted(metrics.items()):
            workspace = workspaces.Workspace(
                entity=entity,
                project=project,
                name=": ".join(filter(None, (study, task))),
                sections=_sections(logged, arguments.x),
                settings=workspaces.WorkspaceSettings(x_axis=arguments.x, max_runs=_MOST_GROUPS),
                runset_settings=_selection(task, study),
            )
            print(f"{workspace.name}: {workspace.save().url}")
    return 0


def _sections(logged: set[str], x: str) -> list[workspaces.Section]:
    outcome = [f"eval/{name}" for name in _OUTCOME]
    diagnostics = [f"train/{name}" for name in _DIAGNOSTICS]
    contents: dict[str, Iterable[str]] = {
        "Evaluation": outcome,
        "Traffic and other measures": sorted(key for key in logged if key.startswith("eval/") and key not in outcome),
        "Learner": diagnostics,
        "Training episodes": [f"train/{name}" for name in (*_OUTCOME, "delay")],
    }
    return [
        workspaces.Section(name=name, panels=[*panels], is_open=True)
        for name, keys in contents.items()
        if (panels := [_panel(key, x) for key in keys if key in logged])
    ]


def _panel(key: str, x: str) -> reports.LinePlot:
    return reports.LinePlot(
        title=key, x=x, y=[key], groupby_aggfunc="mean", groupby_rangefunc="stderr", max_runs_to_show=_MOST_GROUPS
    )


def _selection(task: str, study: str | None) -> workspaces.RunsetSettings:
    filters = [workspaces.Config("task") == task, workspaces.Tags().notin([RETIRED])]
    if study:
        filters.append(workspaces.Tags().isin([study]))
    return workspaces.RunsetSettings(filters=filters, groupby=[workspaces.Metric("Group")])
