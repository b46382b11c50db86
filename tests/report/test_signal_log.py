"""The safety checks on logs that are written by hand, with one fault each."""

from types import SimpleNamespace

import numpy as np
import pytest

from tlcrl.report.signal_log import read_log, safety
from tlcrl.traffic.signals.programs import Link

LINKS = (Link("north", speed=14, foes=frozenset({1})), Link("east", speed=14))
TIMING = SimpleNamespace(
    plan=SimpleNamespace(links=LINKS),
    intergreen=np.array([[np.nan, 10], [10, np.nan]]),  # ticks
    rules=SimpleNamespace(tick=0.5, max_red=60),
)


def history(yellow=3, all_red=2, green=40):
    times = np.cumsum([100, 20, yellow, all_red, green, 3, 2, 10]).tolist()
    return list(zip(times, ["Gr", "yr", "rr", "rG", "ry", "rr", "Gr", ""], strict=True))


def test_a_lawful_log_has_no_faults():
    found = safety(TIMING, history(), {0: {160.0: 35.0}})
    assert (found["intergreens"], found["short_intergreens"], found["shortest_intergreen"]) == (2, 0, 5)
    assert (found["shortest_yellow"], found["shortest_green"], found["longest_red"]) == (3, 40, 50)
    assert (found["longest_wait_at_red"], found["over_max_red"]) == (35, 0)


def test_a_short_intergreen_is_counted():
    found = safety(TIMING, history(all_red=1.5), {})
    assert (found["short_intergreens"], found["shortest_intergreen"]) == (1, 4.5)


@pytest.mark.parametrize(("stood", "wait", "faults"), [(59, 59, 0), (65, 65, 1), (300, 70, 1)])
def test_only_standing_during_the_red_counts_against_the_maximum(stood, wait, faults):
    found = safety(TIMING, history(green=90), {0: {190.0: stood}})
    assert (found["longest_wait_at_red"], found["over_max_red"]) == (wait, faults)


def test_the_log_is_read_from_the_first_decision_and_ids_are_unescaped(tmp_path):
    entry = '<tlsState time="{}.00" id="Süd&amp;Ost" programID="0" phase="0" state="{}"/>\n'
    (tmp_path / "log.xml").write_text("".join(map(entry.format, range(5), "yGGyy", strict=True)), encoding="utf-8")
    assert read_log(tmp_path / "log.xml", 2, 1) == {"Süd&Ost": [(2, "G"), (3, "y"), (5, "")]}
