"""Audits the signals of every network at hand under hostile requests: python -m benchmarks.signals [SUMOCFG ...]

With no argument it takes SUMO's game networks and those below $TLCRL_SCENARIOS and beside it. `KEY=VALUE` arguments
are passed on. It exits with 1 if benchmarks/audit.py finds a violation in SUMO's log of the signals.
"""

import contextlib
import logging
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.audit import Limits, Witness, audit, read_signals
from tlcrl.composition import compose
from tlcrl.errors import UserError
from tlcrl.runs.assembly import make_environment
from tlcrl.traffic.tools import SUMO_HOME

_SECONDS = 600
_SEED = 2
Requests = Callable[[np.ndarray], np.ndarray]  # from each signal's number of stages


def hostile_requests() -> dict[str, Requests]:
    rng = np.random.default_rng(0)
    return {"random": rng.integers, "always the first": np.zeros_like, "always the last": lambda stages: stages - 1}


def play(env: Any, requests: Requests, output: Path) -> Witness:
    """One episode, which leaves its log in `output`."""
    witness, stages = Witness(), np.array([len(greens) for greens in env.actions])
    step = env.reset(_SEED, output=output)
    while not step.last:
        step = env.step(requests(stages))
        witness.note(*env.call(Witness.look))
    env.finish()
    return witness


def check(sumocfg: Path, keys: Sequence[str], seconds: float = _SECONDS) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each kind of requests, and the violations under it."""
    overrides = ["agent=random", "env=sumo", f"env.sumocfg={sumocfg}", *keys]
    layout = compose(*overrides).env.layout()
    settings = compose(*overrides, f"env.end={layout.begin + seconds}")
    keys_in_force: dict[str, Any] = {key: getattr(settings.env, key, None) for key in Limits.__dataclass_fields__}
    limits = Limits(**keys_in_force)
    signals = read_signals(layout.net, layout.additional, limits.program)
    with contextlib.closing(make_environment(settings)) as env, tempfile.TemporaryDirectory() as output:
        for name, requests in hostile_requests().items():
            witness = play(env, requests, Path(output))
            yield name, audit(Path(output, f"signals-{_SEED}.xml"), signals, limits, witness)


def check_tightest(
    sumocfg: Path, keys: Sequence[str], seconds: float = _SECONDS
) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """The same at the least maximum red that is accepted."""
    try:
        next(check(sumocfg, [*keys, "env.max_red=1"], seconds))
    except UserError as refusal:
        if not (least := re.search(r"least it can keep is ([\d.]+) s", str(refusal))):
            raise
        for name, faults in check(sumocfg, [*keys, f"env.max_red={least[1]}"], seconds):
            yield f"{name} at max_red={least[1]}", faults


def main() -> int:
    logging.disable(logging.WARNING)
    keys = [argument for argument in sys.argv[1:] if "=" in argument]
    sumocfgs = [Path(argument) for argument in sys.argv[1:] if "=" not in argument]
    if not sumocfgs:
        maps = Path(os.environ.get("TLCRL_SCENARIOS", "maps"))
        sumocfgs = [
            *maps.glob("*/*.sumocfg"),
            *maps.parent.glob("cases/*.sumocfg"),
            *SUMO_HOME.glob("tools/game/*.sumocfg"),
        ]
    total = 0
    for sumocfg in sorted(sumocfgs):
        try:
            results = [*check(sumocfg, keys), *check_tightest(sumocfg, keys)]
        except UserError as refusal:
            print(f"{sumocfg.stem}: refused. {refusal}", flush=True)
            continue
        faults = [(kind, f"{account} ({name})") for name, each in results for kind, account in each]
        total += len(faults)
        print(
            f"{sumocfg.stem}: {len(results)} episodes, down to {results[-1][0].split()[-1]}; {len(faults)} violations"
        )
        for kind, count in Counter(kind for kind, _ in faults).items():
            print(f"  {count} of {kind}, such as {next(account for each, account in faults if each == kind)}")
        sys.stdout.flush()
    return int(total > 0)


if __name__ == "__main__":
    sys.exit(main())
