"""Turns Ctrl-C, TERM and USR2 into a request that training stop at the next step, with a checkpoint."""

import signal
import time
from types import FrameType
from typing import Any, Self


class Stop:
    def __init__(self) -> None:
        self.signal: int | None = None  # the first that came
        self.previous_handlers: dict[int, Any] = {}
        self._since = 0.0

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup stays in force
                self.previous_handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_error: object) -> None:
        for number, handler in self.previous_handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, _frame: FrameType | None) -> None:
        if self.signal is None:
            self.signal, self._since = number, time.monotonic()
        # A second Ctrl-C does not wait. One that comes at once is the same signal, passed on by a parent.
        elif number == self.signal == signal.SIGINT and time.monotonic() - self._since > 1:
            raise KeyboardInterrupt
