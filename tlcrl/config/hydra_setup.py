"""What Hydra needs before it can compose our configs and the user's."""

import atexit
import codecs
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from omegaconf import OmegaConf

from tlcrl import conf
from tlcrl.config.own_code import open_own_folder
from tlcrl.errors import UserError

OUR_CONFIGS = Path(conf.__file__).parent


def readable_configs(config_dir: Path | str) -> Path:
    """The user's folder or, since Hydra overlooks `# @package` behind a byte-order mark, a copy without those."""
    folder = open_own_folder(config_dir)
    texts = {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.yaml")}
    for name, text in texts.items():
        if (OUR_CONFIGS / name).exists() and (OUR_CONFIGS / name).read_bytes() != text:
            raise UserError(f"{folder / name} would be ignored, as tlcrl has a config of that name. Rename it.")
        try:
            text.decode()
        except UnicodeDecodeError:
            raise UserError(f"{folder / name} should be saved as UTF-8") from None
    if not any(text.startswith(codecs.BOM_UTF8) for text in texts.values()):
        return folder
    copy = Path(tempfile.mkdtemp(prefix="tlcrl-"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for name, text in texts.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(text.removeprefix(codecs.BOM_UTF8))
    return copy


@contextmanager
def default_launcher(choose: Callable[[], str] | None) -> Iterator[None]:
    """conf/config.yaml asks for the launcher that is used unless one is named. Only a sweep needs to look for SLURM."""
    _register(choose)
    try:
        yield
    finally:
        _register(None)


def explained(error: BaseException) -> UserError:
    """Hydra's message, or ours where Hydra has only wrapped it."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, UserError):
        cause = cause.__cause__ or cause.__context__
    return cause if isinstance(cause, UserError) else UserError(str(error).partition("\nConfig search path")[0].strip())


def _register(choose: Callable[[], str] | None) -> None:
    def launcher() -> str:
        return os.environ.get("TLCRL_LAUNCHER") or (choose() if choose else "local")

    OmegaConf.register_new_resolver("tlcrl_launcher", launcher, replace=True)


_register(None)
