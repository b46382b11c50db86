"""One network's sensors: which of them are dead in an episode, and what the others report."""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from tlcrl.traffic.fields import Flow
from tlcrl.traffic.roads import Roads
from tlcrl.traffic.sensing.lanes import Lanes
from tlcrl.traffic.sensing.perfect import Perfect, only, without_counts
from tlcrl.traffic.snapshot import Snapshot

See = Callable[[Snapshot], Snapshot]
# An episode's seed with one of these gives a stream that nothing else draws from.
_FAILURES, _READINGS = 0x5E4501, 0x5E4502


class Installation:
    """`readers` are the abstractions and rules that look through the sensors. List this among the readers too."""

    def __init__(self, sensors: Any, call: Callable[..., Any], roads: Roads, readers: Iterable[Any]) -> None:
        wanted = {name for reader in readers for name in getattr(reader, "needs", ())}
        self._sensors, self._roads = sensors or Perfect(), roads
        self._sensors.check(wanted)
        self._lanes: Lanes | None = None if self._sensors == Perfect() else call(Lanes, roads)
        self._is_used = bool(self._lanes and wanted)
        self.needs = (*self._sensors.needs, "movement", "lane") if self._is_used else ()
        self.scope = "all" if self._is_used else "box"

    def start(self, seed: int) -> See:
        """For the episode with this seed. The result is given every true snapshot in turn."""
        if not (lanes := self._lanes) or not self._is_used:
            return lambda truth: truth
        sense, flow = self._sensors.start(lanes, np.random.default_rng([seed, _READINGS])), Flow()
        dead = self._dead(lanes, seed)
        by_movement, by_lane = dead[lanes.approach_of], np.zeros(len(self._roads.lanes) + 1, bool)
        by_lane[lanes.of_approaches(dead)] = True

        def see(truth: Snapshot) -> Snapshot:
            fields = sense(truth)
            if dead.any():
                fields = only(fields, ~by_movement[fields["movement"]] & ~by_lane[fields["lane"]])
                blind = by_movement[:-1].reshape(lanes.for_walkers.shape)
                fields = without_counts(fields, ("pending", "pending_extra", "passed"), blind)
                if "following" in fields:
                    fields["following"] = np.where(
                        by_movement[fields["following"]], truth.roads.nowhere, fields["following"]
                    )
            if "flow" in fields:
                fields["flow"] = flow.after(fields["passed"], truth.interval)
            return replace(truth, fields=fields)

        return see

    def with_failures(self, programs: Sequence[ET.Element], seed: int) -> list[ET.Element]:
        """SUMO's actuated programs have loops of their own, which are to fail on the same approaches."""
        programs = deepcopy(list(programs))
        if lanes := self._lanes:
            dead = {lanes.stop_lanes[lane].name for lane in lanes.of_approaches(self._dead(lanes, seed))}
            own_lanes = {signal.id: signal.lanes for signal in self._roads.signals}
            for program in programs:
                for lane in sorted(dead.intersection(own_lanes.get(program.get("id", ""), ()))):
                    program.insert(0, ET.Element("param", key=lane, value="NO_DETECTOR"))
        return programs

    def _dead(self, lanes: Lanes, seed: int) -> np.ndarray:
        """bool by approach, and a last entry for none. Any failure at all takes at least one."""
        share = self._sensors.failure
        count = max(round(share * lanes.approaches), share > 0)
        return np.append(np.random.default_rng([seed, _FAILURES]).permutation(lanes.approaches) < count, False)
