"""Starts and stops SUMO, in this process through libsumo or as a child through TraCI."""

import contextlib
import io
import subprocess
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from tlcrl.errors import UserError
from tlcrl.traffic.tools import binary, missing_library, sumo_errors, tool_environment


class Simulator:
    # libsumo holds one simulation per process and would silently replace it, so a second one goes through TraCI.
    _in_process: ClassVar[weakref.WeakSet[Simulator]] = weakref.WeakSet()

    def __init__(self, backend: str, log: Path) -> None:
        self.api: Any = None
        self._backend = backend
        self._log = log

    def start(self, options: Sequence[str], *, gui: bool = False) -> Any:
        """Begin a simulation in place of the last. The result has TraCI's interface."""
        self.stop()
        options = [*options, "--no-step-log", "--no-warnings", "--error-log", str(self._log)]
        with self.explaining_errors():
            if self._backend == "libsumo" and not gui and not self._in_process:
                libsumo = import_libsumo()
                libsumo.start(["sumo", *options])
                self._in_process.add(self)
                self.api = libsumo
            else:
                program = [binary("sumo-gui"), "--start", "--quit-on-end"] if gui else [binary("sumo")]
                self.api = _connect([*program, *options], self._log.with_suffix(".out"))
        return self.api

    def stop(self) -> None:
        """SUMO completes its output files now."""
        api, self.api = self.api, None
        self._in_process.discard(self)
        if api is not None:
            api.close()

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self.explain(error) from None

    def explain(self, error: Exception) -> Exception:
        """SUMO's own account of a failure, which its exceptions often leave out."""
        if "TraCI" not in type(error).__name__:  # libsumo and TraCI have separate classes of the same names
            return error
        logs = [log for log in (self._log, self._log.with_suffix(".out")) if log.exists()]
        text = "".join(log.read_text(errors="replace") for log in logs)
        return UserError(missing_library(text) or f"SUMO stopped: {sumo_errors(text) if 'Error' in text else error}")


def import_libsumo() -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints a harmless warning about pyarrow
            import libsumo
    except ImportError as error:
        raise UserError(missing_library(str(error)) or f"libsumo cannot be loaded: {error}") from None
    return libsumo


def _connect(command: list[str], output: Path) -> Any:
    import traci
    from sumolib.miscutils import getFreeSocketPort

    port = getFreeSocketPort()
    with output.open("wb") as log:
        # In its own session it misses Ctrl-C, so the run can still checkpoint. It exits when the socket closes.
        process = subprocess.Popen(
            [*command, "--remote-port", str(port)],
            env=tool_environment(),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    with contextlib.redirect_stdout(io.StringIO()):  # it reports every retry
        connection = traci.connect(port, numRetries=6000, host="127.0.0.1", proc=process, waitBetweenRetries=0.01)
    connection.getVersion()  # fails if the scenario did not load
    return connection
