"""A user's reward, through which tests can hold a run in the middle of training, or end it."""

import os
import signal
import time
from pathlib import Path

import numpy as np

SCALE = 1.0


class Gated:
    needs = ("Speed",)

    def __init__(self, gate, fate):
        self.gate, self.fate, self.calls = Path(gate), fate, 0

    def terms(self, snapshot):
        self.calls += 1
        if self.calls > 50 and self.gate.exists():
            if self.fate == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            elif self.fate == "raise":
                raise RuntimeError("the reward broke")
            elif self.fate == "dawdle":
                self.gate.with_name(f"reached-{os.getpid()}").touch()
                time.sleep(0.5)
        return {"speed": np.array([SCALE * snapshot["Speed"].sum()])}
