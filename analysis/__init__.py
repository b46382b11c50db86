"""From run folders to statistics and figures. Needs neither torch nor SUMO."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


def load_runs(root: str | Path) -> pd.DataFrame:
    """One row for each training episode, evaluation and test of the runs below `root`, beside its run's settings."""
    from tlcrl.analysis.records import read_runs, tidy  # pandas is slow to import

    return tidy(read_runs(Path(root)))
