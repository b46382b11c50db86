"""Render part of an episode of a run, or open the episode in sumo-gui.

  tlcrl replay run=RUN                 needs no display
      to=replay.gif                    or .mp4, .webm, .mkv, .mov, which need ffmpeg
      start=60 seconds=90              which part, in simulated seconds from the first decision
      speed=8                          simulated seconds per second
      signal=ID metres=160             look at one controlled signal; by default all of them are in view
      pixels=640                       the width
  tlcrl replay run=RUN gui=true        the whole episode in sumo-gui

With both, seed=2 picks the traffic, policy=STEP an earlier policy, and env.* keys other traffic or another network.
A run with `_target_` modules of your own needs their --config-dir.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from tlcrl.commands.arguments import parse_with_env
from tlcrl.config.schema import NonNegative, Positive, Whole, checked
from tlcrl.errors import UserError
from tlcrl.inspection import encoding, film
from tlcrl.inspection.streets import Window
from tlcrl.interface import Controller
from tlcrl.runs.evaluation import load
from tlcrl.store.folder import RunFolder
from tlcrl.traffic.environment import TrafficEnvironment
from tlcrl.traffic.roads import Roads

_MOST_PIXELS = 1_000_000_000  # of all frames together: a GIF is put together in memory, at a byte each


@checked
class Arguments:
    run: Path
    to: Path = Path("replay.gif")
    gui: bool = False
    seed: Whole = 2
    policy: Whole | None = None
    start: NonNegative = 60
    seconds: Positive = 90
    speed: Positive = 8
    signal: str | None = None
    metres: Positive = 160
    pixels: Annotated[int, Field(ge=160, le=3840)] = 640


def main(argv: list[str]) -> int:
    keys, overrides = parse_with_env(Arguments, argv)
    _check(keys)
    run = keys.run.expanduser()
    loaded, new_controller = load(run, keys.policy, overrides)
    with contextlib.closing(loaded):
        if not isinstance(loaded, TrafficEnvironment):
            raise UserError(f"{run} is not a run on traffic, so there is nothing to draw")
        if keys.gui:
            _show(loaded, new_controller(keys.seed), keys)
        else:
            record = RunFolder(run).record()
            title = f"{record['settings']['agent.name']} {'from' if overrides else 'on'} {record['scenario']}"
            _render(loaded, new_controller(keys.seed), keys, title)
    return 0


def _check(keys: Arguments) -> None:
    if keys.gui:
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise UserError("gui=true needs a display, and DISPLAY is not set. Leave it out to render a GIF.")
        return
    encoding.check_format(keys.to)
    if not os.access(keys.to.expanduser().parent, os.W_OK) or keys.to.expanduser().is_dir():
        raise UserError(f"to={keys.to}: cannot be written there")
    frames, most = keys.seconds / keys.speed * encoding.FRAMES_PER_SECOND, _MOST_PIXELS * film.ASPECT // keys.pixels**2
    if frames > most:
        raise UserError(
            f"That is {frames:,.0f} frames, and {most:,.0f} is the most. Lower seconds or pixels, or raise speed."
        )


def _show(env: TrafficEnvironment, controller: Controller, keys: Arguments) -> None:
    env.gui = True
    env.watch = lambda: time.sleep(env.tick / keys.speed)
    step = env.reset(keys.seed, evaluation=True)
    try:
        while not step.last:
            step = env.step(controller.act(step))
    except UserError as error:
        if "closed by SUMO" not in str(error):  # closing the window is the usual way to stop watching
            raise


def _render(env: TrafficEnvironment, controller: Controller, keys: Arguments, title: str) -> None:
    window = _window(env.roads, keys)
    moments = film.resample(_play(env, controller, keys), keys.speed / encoding.FRAMES_PER_SECOND)
    if (first := next(moments, None)) is None:
        raise UserError(f"start={keys.start:g}: the episode is over by then")
    camera = film.Camera(env.api, env.roads, window, keys.pixels, title)
    path = keys.to.expanduser()
    encoding.save(map(camera.frame, chain([first], moments)), path, film.palette())
    print(f"Wrote {path} ({path.stat().st_size / 1e6:.2f} MB)")


def _play(env: TrafficEnvironment, controller: Controller, keys: Arguments) -> Iterator[film.Moment]:
    """Each step of the simulator in the part that is asked for."""
    step = env.reset(keys.seed, evaluation=True)
    start = env.api.simulation.getTime() + keys.start
    moments: list[film.Moment] = []

    def watch() -> None:
        if start <= env.api.simulation.getTime() <= start + keys.seconds:
            moments.append(env.call(film.capture))

    watch()
    env.watch = watch
    while not step.last and env.api.simulation.getTime() < start + keys.seconds:
        step = env.step(controller.act(step))
        yield from moments
        moments.clear()


def _window(roads: Roads, keys: Arguments) -> Window:
    centres = [signal.centre for signal in roads.signals if keys.signal in (None, signal.id)]
    if not centres:
        raise UserError(f"signal={keys.signal}: the run controls {', '.join(signal.id for signal in roads.signals)}")
    return Window.around(np.array(centres), keys.metres / film.ASPECT / 2, film.ASPECT)
