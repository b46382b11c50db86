"""Run folders with made-up rows, written the way a job writes them."""

import functools
import json

from tlcrl.composition import compose
from tlcrl.config.settings import Wandb, resolve
from tlcrl.runs.identity import folder_of, identify
from tlcrl.runs.registration import register


@functools.cache
def _config(*overrides):
    return compose("agent=random", *overrides).config


def new_run(out, *overrides, **top_level):
    settings = resolve(_config(*overrides) | {"out": str(out)} | top_level)
    folder = folder_of(settings, identify(settings))
    folder.path.mkdir(parents=True, exist_ok=True)
    register(settings, identify(settings), folder)
    return folder


def row(episode, kind="train", **measures):
    counters = {"kind": kind, "episode": episode, "env_step": 7 * episode, "updates": episode}
    return counters | {"return": -1 / (episode + 3), "length": 7, "traffic_seeds": [2**40 + episode]} | measures


def write(folder, rows, state="done"):
    folder.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    folder.report(state=state, episode=rows[-1]["episode"], env_step=rows[-1]["env_step"])
    return folder


def options(mode):
    return Wandb(mode=mode, project="tlcrl", entity=None)
