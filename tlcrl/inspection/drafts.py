"""A new scenario's files reach their folder together, or not at all."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tlcrl.atomic import writing
from tlcrl.errors import UserError


def plain_stem(name: str) -> str:
    """For file names that SUMO reads as they are."""
    return re.sub(r"[^\w-]+", "_", name, flags=re.ASCII) or "map"


@contextmanager
def drafting(into: Path, names: Sequence[str]) -> Iterator[Path]:
    """Gives a scratch folder, from which the files with these names are moved `into` at the end."""
    if taken := [name for name in names if (into / name).exists()]:
        raise UserError(f"into={into}: {', '.join(taken)} would be overwritten. Choose another folder.")
    with tempfile.TemporaryDirectory(prefix="tlcrl-") as draft:
        yield Path(draft)
        with writing(into):
            into.mkdir(parents=True, exist_ok=True)
            try:
                for name in names:
                    shutil.move(Path(draft, name), into / name)
            except BaseException:
                for name in names:
                    (into / name).unlink(missing_ok=True)
                raise


def write_sumocfg(path: Path, net: str, routes: str, seconds: int, comment: str) -> None:
    path.write_text(
        f"<configuration>\n  <!-- {comment} -->\n"
        f'  <input>\n    <net-file value="{net}"/>\n    <route-files value="{routes}"/>\n  </input>\n'
        f'  <time>\n    <begin value="0"/>\n    <end value="{seconds}"/>\n  </time>\n</configuration>\n',
        encoding="utf-8",
    )
