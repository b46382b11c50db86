"""Holds one simulation, and carries out requests on it. As a program, it gives each simulation a fresh process.

That program loads libsumo once and then only forks, so every simulation starts from the same memory. It and its
children end when the process that started it and that one's forks have, however they end.
"""

import contextlib
import gc
import io
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from tlcrl.errors import UserError
from tlcrl.traffic.readings import Reader
from tlcrl.traffic.tools import missing_library

# These reach a job's whole process group. The job decides when to stop, after it has saved its state.
_LEFT_TO_THE_JOB = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class TraCIFailure(Exception):
    """SUMO's exception, in a form that can be sent to another process."""


class Host:
    def __init__(self, api: Any) -> None:
        self.api = api

    def start(self, options: Sequence[str]) -> None:
        self.api.start(["sumo", *options])

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.api, *arguments)

    def traci(self, name: str, arguments: tuple[Any, ...]) -> Any:
        return attrgetter(name)(self.api)(*arguments)

    def cover(self, *coverage: Any) -> list[str]:
        """Set up the Reader, and give the states that the signals show."""
        reader = Reader(self.api, *coverage)
        self.advance, self.follow = reader.advance, reader.follow
        return reader.shown()

    def close(self) -> float:
        """Gives the CPU seconds that this process has used."""
        self.api.close()
        return time.process_time()


def import_libsumo() -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints a harmless warning about pyarrow
            import libsumo
    except ImportError as error:
        raise UserError(missing_library(str(error)) or f"libsumo cannot be loaded: {error}") from None
    return libsumo


def messages_from(connection: socket.socket) -> io.BufferedReader:
    """Like `makefile`, but without a call into Python for every read."""
    return io.BufferedReader(io.FileIO(connection.fileno(), closefd=False), 2**16)


def _serve(connection: socket.socket) -> None:
    """Answers each (method, arguments) with (whether it worked, the result or the exception)."""
    host = None
    with contextlib.suppress(EOFError, ConnectionError), messages_from(connection) as requests:
        while True:
            method, arguments = pickle.load(requests)
            try:
                host = host or Host(import_libsumo())
                answer = pickle.dumps((True, getattr(host, method)(*arguments)))
            except Exception as error:
                answer = pickle.dumps((False, TraCIFailure(str(error)) if "TraCI" in type(error).__name__ else error))
            connection.sendall(answer)


def _fork_on_request(orders: socket.socket) -> None:
    """Each order brings a socket to serve, and a file for what SUMO prints."""
    children: set[int] = set()
    while descriptors := socket.recv_fds(orders, 1, 2)[1]:
        if not (child := os.fork()):
            try:
                orders.close()
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(descriptors[1], stream.fileno())
                # A new thread gets a new heap, so the order of SUMO's objects owes nothing to what was imported.
                thread = threading.Thread(target=_serve, args=(socket.socket(fileno=descriptors[0]),))
                thread.start()
                thread.join()
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)
        children = {child, *(other for other in children if not os.waitpid(other, os.WNOHANG)[0])}
    for child in children:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def main() -> None:
    for number in _LEFT_TO_THE_JOB:
        signal.signal(number, signal.SIG_IGN)
    with contextlib.suppress(UserError):  # each child tells its caller
        import_libsumo()
    gc.freeze()  # or each child's collector would touch, and so copy, all of this memory
    _fork_on_request(socket.socket(fileno=sys.stdin.fileno()))
    os._exit(0)
