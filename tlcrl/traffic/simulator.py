"""Starts and stops SUMO: through libsumo in a fresh process or in this one, or as a program through TraCI."""

import atexit
import contextlib
import io
import os
import pickle
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from tlcrl.errors import UserError
from tlcrl.machine import add_cpu_seconds
from tlcrl.traffic.host import Host, import_libsumo, messages_from
from tlcrl.traffic.tools import binary, missing_library, sumo_errors, tool_environment

_BROKEN_OFF = (EOFError, ConnectionError, pickle.UnpicklingError)


class Simulator:
    """`send` a method of the Host, and `receive` its result. A simulator in a fresh process works in between."""

    # libsumo holds one simulation per process and would silently replace it.
    _in_process: ClassVar[weakref.WeakSet[Simulator]] = weakref.WeakSet()

    def __init__(self, backend: str, log: Path, *, fresh_process: bool) -> None:
        self._backend, self._fresh_process, self.log = backend, fresh_process, log
        self._host: _Here | _Elsewhere | None = None

    @property
    def api(self) -> Any:
        """TraCI's interface to the running simulation."""
        return self._host.host.api if isinstance(self._host, _Here) else _Remote(self, "")

    def start(self, options: Sequence[str], *, gui: bool = False) -> None:
        """Begin a simulation in place of the last. SUMO's warnings go to the log alone."""
        self.stop()
        options = [*options, "--no-step-log", "--no-warnings", "--error-log", str(self.log)]
        output = self.log.with_suffix(".out")
        if self._backend == "traci" or gui:
            program = [binary("sumo-gui"), "--start", "--quit-on-end"] if gui else [binary("sumo")]
            try:
                self._host = _Here(Host(_connect([*program, *options], output)))
            except Exception as error:
                raise self._explain(error) from None
            return
        if self._fresh_process or self._in_process:
            self._host = _Elsewhere(output)
        else:
            self._host = _Here(Host(import_libsumo()))
            self._in_process.add(self)
        self.ask("start", options)

    def send(self, method: str, *arguments: Any) -> None:
        assert self._host, "no simulation is running"
        self._host.send(method, arguments)

    def receive(self) -> Any:
        assert self._host, "no simulation is running"
        try:
            return self._host.receive()
        except Exception as error:
            raise self._explain(error) from None

    def ask(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(api, *arguments)`, run where SUMO is."""
        return self.ask("call", function, *arguments)

    def finish(self) -> None:
        """End the simulation, so that SUMO writes its output files."""
        seconds = self.ask("close")
        if isinstance(self._host, _Elsewhere):
            add_cpu_seconds(seconds)
        self.stop()

    def stop(self) -> None:
        """Give the simulation up."""
        host, self._host = self._host, None
        self._in_process.discard(self)
        if host:
            host.drop()

    def _explain(self, error: Exception) -> Exception:
        """SUMO's own account of a failure, which its exceptions often leave out."""
        if "TraCI" not in type(error).__name__ and not isinstance(error, _BROKEN_OFF):
            return error  # libsumo and TraCI have separate classes of the same names
        logs = [log for log in (self.log, self.log.with_suffix(".out")) if log.exists()]
        text = "".join(log.read_text(errors="replace") for log in logs)
        reason = error if "TraCI" in type(error).__name__ else "its process crashed or was killed"
        return UserError(missing_library(text) or f"SUMO stopped: {sumo_errors(text) if 'Error' in text else reason}")


class _Here:
    def __init__(self, host: Host) -> None:
        self.host, self._is_open = host, True

    def send(self, method: str, arguments: tuple[Any, ...]) -> None:
        self._method, self._arguments = method, arguments

    def receive(self) -> Any:
        self._is_open &= self._method != "close"
        return getattr(self.host, self._method)(*self._arguments)

    def drop(self) -> None:
        if self._is_open:
            self.host.close()


class _Elsewhere:
    def __init__(self, output: Path) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs, output.open("wb") as file:
            try:
                socket.send_fds(_forker(), [b"."], [theirs.fileno(), file.fileno()])
            except ConnectionError:  # it was killed
                _forker.cache_clear()
                socket.send_fds(_forker(), [b"."], [theirs.fileno(), file.fileno()])
        self._answers = messages_from(self._socket)

    def send(self, method: str, arguments: tuple[Any, ...]) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports it
            self._socket.sendall(pickle.dumps((method, arguments)))

    def receive(self) -> Any:
        has_worked, result = pickle.load(self._answers)
        if not has_worked:
            raise result
        return result

    def drop(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # a fork of this process may hold a copy of the socket
        self._answers.close()
        self._socket.close()


class _Remote:
    """TraCI's functions in another process, for those whose results are plain values."""

    def __init__(self, simulator: Simulator, name: str) -> None:
        self._simulator, self._name = simulator, name

    def __getattr__(self, name: str) -> _Remote:
        return _Remote(self._simulator, f"{self._name}.{name}".lstrip("."))

    def __call__(self, *arguments: Any) -> Any:
        return self._simulator.ask("traci", self._name, arguments)


@cache
def _forker() -> socket.socket:
    """The way to the program in tlcrl.traffic.host, which the forks of this process share.

    multiprocessing's own fork server would run the user's script again.
    """
    ours, theirs = socket.socketpair()
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    with theirs:
        command = [sys.executable, "-P", "-c", "from tlcrl.traffic.host import main; main()"]
        process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, env=os.environ | settings)

    @atexit.register
    def end() -> None:
        ours.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)  # so that its CPU time counts as this process's

    return ours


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
