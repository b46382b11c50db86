"""Controllers that respond to the traffic. They see what the learner sees, and obey the same timing rules."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from tlcrl.agents.rules.simple import Rule
from tlcrl.config.schema import NonNegative, Positive, Share, checked
from tlcrl.interface import Step


def service(roads: Any, permissive: float) -> np.ndarray:
    """[n, movements, greens]: 1 where a green protects a movement, `permissive` where it permits it, else 0."""
    return np.select([roads.rights == 2, roads.rights == 1], [1.0, permissive])


def demand(snapshot: Any, distance: float) -> np.ndarray:
    """[n, movements]: the vehicles within `distance` of the stop line, and those waiting to enter or cross."""
    return snapshot.roads.per_movement(snapshot["movement"], snapshot["distance"] <= distance) + snapshot["pending"]


def reachable(env: Any) -> Callable[[Step], np.ndarray]:
    """bool [n, greens]: those worth asking for. Under cyclic order, asking for any other leads to the next."""
    cyclic = np.array([timing.rules.cyclic for timing in env.timings])
    if not cyclic.any():
        return lambda step: step.legal
    exists = env.roads.rights[:, 0] >= 0

    def greens(step: Step) -> np.ndarray:
        others = exists & (np.arange(exists.shape[1]) != step.snapshot.green[:, None])
        return step.legal | (others & (cyclic & (step.legal & others).any(axis=1))[:, None])

    return greens


@checked
class Greedy:
    """The green that serves the most vehicles, if it beats the current one by enough to be worth a switch.

    The current green's score is raised by the share `patience`, and by `hysteresis` vehicles.
    """

    distance: Positive
    permissive: Share
    patience: NonNegative
    hysteresis: NonNegative
    deterministic: ClassVar = True
    needs: ClassVar[tuple[str, ...]] = ("movement", "distance", "pending")

    def start(self, env: Any, rng: np.random.Generator) -> Rule:
        serves, signals = service(env.roads, self.permissive), np.arange(len(env.actions))
        options = reachable(env)

        def act(step: Step) -> np.ndarray:
            scores = np.einsum("nm,nmg->ng", self.weigh(step.snapshot), serves)
            current = signals, step.snapshot.green
            scores[current] = scores[current] * (1 + self.patience) + self.hysteresis + 1e-6
            return np.where(options(step), scores, -np.inf).argmax(axis=1)

        return act

    def weigh(self, snapshot: Any) -> np.ndarray:
        return demand(snapshot, self.distance)


@checked
class MaxPressure(Greedy):
    """As `Greedy`, with a movement's pressure (Varaiya, 2013): its vehicles less the queue on its exits."""

    downstream: NonNegative
    needs: ClassVar[tuple[str, ...]] = (*Greedy.needs, "lane", "Speed", "AllowedSpeed")

    def weigh(self, snapshot: Any) -> np.ndarray:
        roads, upstream = snapshot.roads, demand(snapshot, self.distance)
        beyond = roads.per_lane(snapshot["lane"], snapshot.speed_deficit())[roads.exit_lanes].sum(axis=1)
        return np.maximum(upstream - self.downstream * beyond.reshape(upstream.shape), 0)


@checked
class Sotl:
    """Self-organising lights (Gershenson, 2005), for any number of greens.

    Each red movement adds up its vehicle-seconds. The green with the largest sum takes over once that passes
    `threshold`, unless a platoon of at most `platoon` vehicles is about to cross; or at once if the green is unused.
    """

    distance: Positive
    threshold: NonNegative
    platoon: NonNegative
    platoon_distance: Positive
    deterministic: ClassVar = True
    needs: ClassVar = Greedy.needs

    def start(self, env: Any, rng: np.random.Generator) -> Rule:
        serves, signals = env.roads.rights > 0, np.arange(len(env.actions))
        prefers = service(env.roads, permissive=0.99)  # of two greens that serve a movement, the one that protects it
        waited, options = np.zeros(serves.shape[:2]), reachable(env)

        def act(step: Step) -> np.ndarray:
            snapshot = step.snapshot
            moving, coming = serves[signals, :, snapshot.green], demand(snapshot, self.distance)
            waited[:] = np.where(moving, 0, waited + coming * snapshot.interval)
            claims = np.where(options(step), np.einsum("nm,nmg->ng", waited, prefers), -np.inf)
            crossing = (demand(snapshot, self.platoon_distance) * moving).sum(axis=1)
            is_due = (claims.max(axis=1) > self.threshold) & ~((crossing > 0) & (crossing <= self.platoon))
            is_unused = (claims.max(axis=1) > 0) & ~(coming * moving).any(axis=1)
            must_end = ~step.legal[signals, snapshot.green]
            return np.where(is_due | is_unused | must_end, claims.argmax(axis=1), snapshot.green)

        return act
