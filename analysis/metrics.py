"""What the logged columns mean for a comparison."""

_TITLES = {
    "episode": "Training episodes",
    "env_step": "Environment steps",
    "updates": "Gradient updates",
    "return": "Return",
    "length": "Episode length (steps)",
    "delay": "Delay (s)",
    "delay_p95": "95th-percentile delay (s)",
    "delay_max": "Longest delay (s)",
    "travel_time": "Travel time (s)",
    "waiting_time": "Waiting time (s)",
    "queue": "Queue (vehicles)",
    "q_mean": "Mean Q-value",
}
_LOWER_IS_BETTER = {
    "length", "delay", "delay_p95", "delay_max", "waiting_time", "queue", "switches", "teleports", "collisions",
    "travel_time", "locks", "emergency_stops", "loss", "left_diagonal",
}  # fmt: skip


def title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("_", " ").capitalize())


def direction(metric: str) -> int:
    """1 where more is better, -1 where less is, and 0 where only the user can say."""
    is_gain = metric in ("return", "throughput") or metric.startswith("reward_")
    return 1 if is_gain else -1 if metric in _LOWER_IS_BETTER else 0


def depends_on_reward(metric: str) -> bool:
    return metric in ("return", "loss", "q_mean", "disagreement") or metric.startswith("reward_")
