"""Makes a run of `experiment=pretrain` the shipped policy: python -m benchmarks.ship RUN"""

import argparse
from pathlib import Path

from tlcrl.composition import compose
from tlcrl.runs.policy import Policy
from tlcrl.runs.provenance import SHIPPED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    content = Policy.load(parser.parse_args().run).content
    # Wherever it is attached, it decides as often as its preset does, and is bound by nothing of its training's towns.
    playing = compose("agent=pretrained", "env=towns").config["env"]
    env = content["config"]["env"] | {key: playing[key] for key in ("priority", "interlock")}
    env["eval_decision_interval"] = playing["decision_interval"]
    config, origin = content["config"] | {"out": "runs", "env": env}, content["origin"] | {"name": "pretrained"}
    Policy(content | {"config": config, "origin": origin, "signals": [], "actions": []}).save(SHIPPED)


if __name__ == "__main__":
    main()
