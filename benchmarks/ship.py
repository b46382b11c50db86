"""Makes a run of `experiment=pretrain` the shipped policy: python -m benchmarks.ship RUN"""

import argparse
from pathlib import Path

from tlcrl.runs.policy import Policy
from tlcrl.runs.provenance import SHIPPED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    content = Policy.load(parser.parse_args().run).content
    # It has its source's weights within its own. It belongs to no folder and to no town's signals,
    # and gives buses priority only where a user asks for that.
    config = content["config"] | {"out": "runs", "source": None, "env": content["config"]["env"] | {"priority": None}}
    origin = content["origin"] | {"name": "pretrained"}
    Policy(content | {"config": config, "origin": origin, "signals": [], "actions": [], "source": None}).save(SHIPPED)


if __name__ == "__main__":
    main()
