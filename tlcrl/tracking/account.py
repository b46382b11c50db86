"""The connection to W&B, made without ever prompting. The key stays where W&B keeps it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import psutil
import wandb
from wandb.sdk.lib.service.service_connection import WandbApiFailedError

from tlcrl.errors import UserError
from tlcrl.tracking.login import is_logged_in

if TYPE_CHECKING:  # offline runs do without this import, which is slow
    from wandb.apis.public import Run

TIMEOUT = 20  # seconds that a command waits for each answer
FAILURES = (wandb.errors.Error, WandbApiFailedError, TimeoutError)
_FAREWELL = 1.0  # seconds that the client's own process gets to leave


def prefers_online() -> bool:
    """Logged in, and not switched off by `wandb offline` or WANDB_MODE."""
    return wandb.setup().settings.mode == "online" and is_logged_in()


def connect(timeout: int = TIMEOUT) -> wandb.Api:
    """Raises UserError, which says what to do, unless the server accepts the user's key."""
    if not is_logged_in():
        raise UserError("Not logged in to W&B. Run `wandb login`, or set WANDB_API_KEY.")
    try:
        return wandb.Api(timeout=timeout)
    except wandb.errors.Error as error:
        raise UserError(
            f"Cannot use W&B at {_server()}. Check the network, or renew the key with `wandb login --relogin`. {error}"
        ) from None


def disconnect() -> None:
    """End the client's own process, which may be dead already. The next call to W&B starts another."""
    # After a request has timed out, that process can miss the call to leave, and the client would wait for ever.
    impatience = threading.Timer(_FAREWELL, _kill_client_process)
    impatience.start()
    with suppress(Exception, SystemExit):
        wandb.teardown()
    impatience.cancel()


@contextmanager
def connected(timeout: int = TIMEOUT) -> Iterator[wandb.Api]:
    """For commands: whatever the server refuses or fails to answer becomes a UserError."""
    try:
        yield connect(timeout)
    except FAILURES as error:
        raise UserError(f"W&B failed: {error}") from error
    finally:
        if wandb.run is None:  # else the caller is logging a run of their own
            disconnect()


def diagnose() -> tuple[bool, str]:
    """Whether runs can be uploaded, with the account's name or what to mend."""
    try:
        with connected(timeout=5) as api:
            return True, f"logged in to {_server()} as {api.default_entity}"
    except UserError as error:
        return False, str(error)


def split(name: str) -> tuple[str, str]:
    """The entity, which may be empty, and the project in "project" or "entity/project"."""
    entity, _, project = name.rpartition("/")
    if not project or "/" in entity:
        raise UserError(f"{name}: a W&B project is named as PROJECT or ENTITY/PROJECT")
    return entity, project


def locate(api: wandb.Api, name: str, entity: str | None = None) -> tuple[str, str]:
    """The entity and project that "project" or "entity/project" stands for."""
    named_entity, project = split(name)
    return named_entity or entity or api.settings["entity"] or api.default_entity or "", project


def find(api: wandb.Api, path: str, filters: dict[str, Any] | None = None) -> list[Run]:
    """The matching runs as they are now; none if there is no such project."""
    api.flush()
    try:
        return list(api.runs(path, filters=filters, lazy=False))
    except ValueError as error:
        if "Could not find project" in str(error):
            return []
        raise


def _kill_client_process() -> None:
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if child.name() == "wandb-core":
                child.kill()


def _server() -> str:
    return wandb.setup().settings.base_url
