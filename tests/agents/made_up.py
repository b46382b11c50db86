"""Made-up episodes, and learners to feed them to, without SUMO."""

import itertools
import math

import numpy as np
import torch
from torch import nn

from tlcrl.composition import compose
from tlcrl.interface import MOVEMENT_FEATURES, FrameStacks, Layout, Step, View
from tlcrl.runs.assembly import make_agent
from tlcrl.runs.policy import Spaces

VIEWS = {
    "matrix": View((44, 52), frames=4, sparse=True),
    "queue": View((5,), frames=4),
    "movement": View((4, MOVEMENT_FEATURES + 3 * 3), frames=1),
}
ACTIONS = 3


def task(views, signals):
    """Signals in a row, each of which feeds the next."""
    names, legal = tuple(map(str, range(signals))), np.ones((signals, ACTIONS), bool)
    movements, feeds = np.zeros((signals, 0, ACTIONS), int), np.eye(signals, k=1, dtype=bool)
    return Spaces(views, [tuple("abc")] * signals, Layout(names, legal, movements, feeds, np.zeros((signals, 2))))


def agent_for(*overrides, view=None, signals=1, source=None):
    settings = compose("abstraction=queue", "device=cpu", "agent.lr_final=null", "agent.lr_steps=null", *overrides)
    view = view or VIEWS[settings.config["abstraction"]["name"]]
    env = task((view, view) if source else (view,), signals)
    return make_agent(settings, env, source), settings, env


def learner_for(*overrides, **options):
    agent, settings, env = agent_for("agent.learning_starts=1000000", *overrides, **options)
    return agent.learner, settings, env


class Neighbourly(nn.Module):
    """A network that sees all signals together, and has weights for each."""

    def __init__(self, shape, actions, heads, layout, **_):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(len(layout.signals), math.prod(shape), heads, actions) / 5)
        self.register_buffer("hears", torch.tensor(layout.neighbours).float(), persistent=False)

    def forward(self, x):
        x = x.flatten(2)
        return torch.einsum("bni,niha->bnha", x + self.hears @ x, self.weight)


JOINT = "network._target_=tests.agents.made_up.Neighbourly"


def frame(rng, view, signals, density=0.02):
    values = rng.random((signals, *view.shape), dtype=np.float32)
    if view.sparse:
        return values * (rng.random(values.shape) < density)
    if view == VIEWS["movement"]:  # a movement frame whose last green and last movement are padding
        lights = np.eye(3)[rng.integers(3, size=(signals, view.shape[0], ACTIONS))]
        lights[:, :, -1] = lights[:, -1] = 0
        values[..., MOVEMENT_FEATURES:] = lights.reshape(signals, view.shape[0], -1)
    return values


def episode(rng, views, length, *, signals=1, terminal=True, forced=0.0, density=0.02, worker=0):
    """Steps in which the executed actions were legal. `forced` is the chance of a state without a choice."""
    steps = []
    for index in range(length + 1):
        legal = np.ones((signals, ACTIONS), dtype=bool)
        for row in legal:
            row[rng.choice(ACTIONS, 2 if rng.random() < forced else rng.integers(2), replace=False)] = False
        executed = np.array([rng.choice(row.nonzero()[0]) for row in (steps[-1].legal if steps else legal)])
        frames = (frame(rng, views[0], signals, density),) * len(views)
        last = index == length
        parts = rng.normal(size=(signals, 4 if views[0] == VIEWS["movement"] else 1)) * 30
        ends = last and terminal, last and not terminal
        steps.append(Step(frames, legal, executed, parts.sum(axis=1), index == 0, *ends, parts=parts, worker=worker))
    return list(map(FrameStacks(views).fill, steps))


def stack(steps, index, signal, depth):
    return np.stack([steps[max(past, 0)].frames[0][signal] for past in range(index - depth + 1, index + 1)])


def transitions(episodes, agent, depth, joint=False):
    """What the replay should hold, by (step since the start of training, signal), worked out the slow way."""

    def has_choice(step, signal):
        return not step.forced if joint else step.legal[signal].sum() > 1

    expected, offset = {}, 0
    for steps in episodes:
        for signal in range(len(steps[0].legal)):
            deciding = [i for i, step in enumerate(steps[:-1]) if not agent.fold_forced or has_choice(step, signal)]
            for order, start in enumerate(deciding):
                end = ([*deciding[order + agent.n_step :], len(steps) - 1])[0]
                rewards = [step.parts[signal] * agent.reward_scale for step in steps[start + 1 : end + 1]]
                expected[offset + start, signal] = {
                    "state": stack(steps, start, signal, depth),
                    "action": steps[start + 1].executed[signal],
                    "reward": np.float32(sum(reward * agent.gamma**k for k, reward in enumerate(rewards))),
                    "discount": np.float32(0 if steps[end].terminal else agent.gamma ** len(rewards)),
                    "next_state": stack(steps, end, signal, depth),
                    "next_legal": steps[end].legal[signal],
                }
        offset += len(steps)
    return expected


def batch_of(rows):
    columns = {name: torch.from_numpy(np.array([row[name] for row in rows])) for name in rows[0]}
    return {name: column.double() if column.is_floating_point() else column for name, column in columns.items()}


def feed(learner, episodes):
    for steps in episodes:
        for before, after in itertools.pairwise(steps):
            learner.learn(before, after)
