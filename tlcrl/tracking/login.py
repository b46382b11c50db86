"""Whether the user has a W&B key, found out without the client, whose import costs half a second."""

import configparser
import netrc
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit


def is_logged_in() -> bool:
    """Whether there is a key, good or bad. This contacts no server and changes no file."""
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    with suppress(OSError, netrc.NetrcParseError):
        entries = netrc.netrc(Path(os.environ.get("NETRC", "~/.netrc")).expanduser())
        return entries.authenticators(urlsplit(setting("base_url") or "https://api.wandb.ai").netloc) is not None
    return False


def setting(name: str) -> str | None:
    """From the environment, or from the files that `wandb offline` and `wandb login --host` write."""
    root, files = Path(os.environ.get("WANDB_DIR", ".")), configparser.ConfigParser(interpolation=None)
    places = (os.environ.get("WANDB_CONFIG_DIR", "~/.config/wandb"), root / "wandb", root / ".wandb")
    with suppress(configparser.Error):
        files.read(Path(place, "settings").expanduser() for place in places)
    return os.environ.get(f"WANDB_{name.upper()}") or files.get("default", name, fallback=None)
