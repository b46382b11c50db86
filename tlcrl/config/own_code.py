"""The folder that users name with `--config-dir`."""

import sys
from pathlib import Path

from tlcrl.errors import UserError


def open_own_folder(config_dir: Path | str) -> Path:
    """Gives its full path. From now on, `_target_` modules that lie beside the configs can be imported."""
    folder = Path(config_dir).expanduser().resolve()
    if not folder.is_dir():
        raise UserError(f"--config-dir {config_dir}: no such folder")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return folder
