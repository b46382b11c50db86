"""The step from format 1 for what learners stored. Format 1 had one learner, DQN, and Adam as its only optimiser."""

import re
from typing import Any

from tlcrl.errors import UserError

Content = dict[str, Any]

_ADAM = {"name": "adam", "_target_": "builtin:optimiser.adam", "betas": [0.9, 0.999], "eps": 1e-8, "weight_decay": 0}
_MOVEMENT_COLUMNS = [
    *(f"{measure}_{band}" for measure in ("vehicles", "speeds") for band in range(6)),
    *["wait", "pending", "inside", "blocking", "exit", "around", "flow", "age"],
    *["permissive", "protected", "lanes", "tight", "red_ahead"],
]
_STATISTICS = (".running_mean", ".running_var", ".num_batches_tracked")  # of torch's normalising layers
_RENAMED = (
    (r"^trunk\.layers\.0\.layers\.layers\.0\.", "trunk.0."),
    (r"^trunk\.layers\.0\.layers\.layers\.2\.", "trunk.1."),
    (r"\.layers\.", "."),
)


def config_from_format_1(config: Content) -> Content:
    """A newer config stays as it is."""
    is_dqn = config["agent"]["_target_"] == "builtin:agent.dqn"
    return (
        config | {"optimiser": dict(_ADAM), "compile_after": None} if is_dqn and "optimiser" not in config else config
    )


def archive_from_format_1(content: Content) -> Content:
    """A policy or a checkpoint, whose parts already have their stable names."""
    return _policy(content) if "origin" in content else content | {"state": _loop(content["state"])}


def _policy(old: Content) -> Content:
    abstraction = old["config"].get("abstraction", {}).get("_target_", "builtin:")
    features = list(_MOVEMENT_COLUMNS) if abstraction == "builtin:abstraction.movement" else []
    return {
        **{key: old[key] for key in ("origin", "actions", "shape")},
        "config": config_from_format_1(old["config"]),
        "signals": None,
        "features": features if abstraction.startswith("builtin:") else None,
        "weights": _q_function(old),
        "source": old["source"] and _policy(old["source"]),
    }


def _q_function(old: Content) -> Content:
    return {f"{part}.{name}": weight for part in ("network", "prior") for name, weight in _scorer(old[part]).items()}


def _scorer(weights: Content | None) -> Content:
    """A network of the user's was already kept as `module`."""

    def renamed(name: str) -> str:
        for pattern, replacement in _RENAMED:
            name = re.sub(pattern, replacement, name)
        return f"module.{name}"

    return {
        name if name.startswith("module.") else renamed(name): _turned(name, weight)
        for name, weight in (weights or {}).items()
    }


def _turned(name: str, tensor: Any) -> Any:
    """Our convolutions had their outputs as the first axis, which is now the last."""
    return tensor.permute(1, 2, 3, 0).contiguous() if name.startswith("trunk.") and tensor.ndim == 4 else tensor


def _adam(old: Content, weights: Content) -> Content:
    """Its moments were one flat tensor, with each trained weight's from a multiple of 16 on."""
    trained = {name: weight for name, weight in weights.items() if not name.endswith(_STATISTICS)}
    sizes = [-(-weight.numel() // 16) * 16 for weight in trained.values()]
    if sum(sizes) != len(old["mean"]):
        raise UserError(
            "This checkpoint's network has weights that are not trained, and format 1 did not record which. Its "
            "policy can still be played and reused; add restart=true to train it afresh."
        )

    def by_weight(flat: Any) -> list[Any]:
        pairs = zip(trained.items(), flat.split(sizes), strict=True)
        return [_turned(name, part[: weight.numel()].view(weight.shape)) for (name, weight), part in pairs]

    return {"mean": by_weight(old["mean"]), "square": by_weight(old["square"]), "steps": [old["steps"]] * len(sizes)}


def _loop(old: Content) -> Content:
    *progress, requests, earned = old["progress"]
    agent, has_learned = old["agent"], "network" in old["agent"]
    chance = {"torch": agent["noise"], "cuda": agent["cuda_noise"]} if has_learned else {}
    return {
        "progress": tuple(progress),
        "under_way": [None if requests is None else (progress[0], requests, False, earned, None)],
        "libraries": {name: state for name, state in chance.items() if state is not None},
        "agent": {"learner": _dqn(agent) if has_learned else {}, "streams": agent.get("streams", {})},
        "seconds": old["seconds"],
        "trained_on": None,
    }


def _dqn(old: Content) -> Content:
    steps, updates, head = old["counters"]
    return {
        "policy": _q_function(old),
        "targets": old["targets"] | {"network": _scorer(old["targets"]["network"])},
        "descent": {"updates": updates, "optimiser": _adam(old["optimiser"], old["network"])},
        "replay": _replay(old["replay"]),
        "steps": steps,
        "heads": {0: head},
        "diagnostics": old["diagnostics"],
    }


def _replay(old: Content) -> Content:
    """Format 1 played one episode at a time, so an observation's frames were those of the steps just before it."""
    steps, signals, (slots, depth) = old["steps"], len(old["was_deciding"]), old["stacks"].shape
    rows, latest = slots // signals, steps - 1  # until the ring is full, only the rows in use are stored
    episodes = {}
    if steps:
        stack = [latest - (latest - slot // signals) % rows for slot in old["stacks"][latest % rows * signals].tolist()]
        fields = ("step", "action", "decisions", "reward", "discount")
        unfinished = [[dict(zip(fields, each, strict=True)) for each in signal] for signal in old["unfinished"]]
        episodes[0] = {"latest": latest, "stack": stack, "deciding": old["was_deciding"], "unfinished": unfinished}
    tables = old["tables"] | {"action": old["tables"]["chosen"].argmax(3, keepdim=True)}
    # The replay catches up on which steps have expired when it gets the next one.
    counters = (steps, depth - 1, max(steps - rows, 0))
    kept = {key: old[key] for key in ("frames", "next", "stacks", "sampler")}
    return kept | {"counters": counters, "tables": tables, "episodes": episodes}
