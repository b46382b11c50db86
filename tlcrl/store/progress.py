"""What a run's status says about how far it has come, and whether its result can be trusted."""

from collections.abc import Mapping
from typing import Any

from tlcrl.store.rows import Row

Status = dict[str, Any]
_FINISH = ("episode", "env_step", "episodes", "steps", "last_eval")
_BEYOND_REASON = 100  # times the largest value that the rewards can explain
_SMALLEST_BOUND = 10  # an untrained network and a prior give values of this size without any reward


def finishes(status: Status) -> list[Status]:
    """Each budget that the run has finished, the largest last, with its progress and its evaluation at that point."""
    earlier = status.get("finishes", [])
    if status["state"] != "done":
        return earlier
    now = {key: status.get(key) for key in _FINISH}
    return [*(finish for finish in earlier if finish["env_step"] != now["env_step"]), now]


def budget_spent(episodes: int | None, steps: int | None, episode: int, env_step: int) -> bool:
    return (episodes is not None and episode >= episodes) or (steps is not None and env_step >= steps)


def divergence(status: Status, settings: Mapping[str, Any]) -> str | None:
    """Says so if learning has broken down: with NaN, or with values far beyond any that the rewards can add up to."""
    if status["state"] == "failed" and "NaN" in (status.get("error") or ""):
        return "failed with NaN"
    row: Row = status.get("last_loss") or status.get("last_train") or {}
    if not row.get("length"):
        return None
    gamma = settings.get("agent.gamma", 1)
    horizon = 1 / (1 - gamma) if gamma < 1 else row["length"]
    bound = abs(row["return"]) / row["length"] * horizon * settings.get("agent.reward_scale", 1)
    limit = _BEYOND_REASON * max(bound, _SMALLEST_BOUND)
    if abs(row.get("q_mean", 0)) > limit or abs(row.get("loss", 0)) > limit**2:
        return f"diverged, with a loss of {row.get('loss', 0):.0e}"
    return None
