"""One module for each command, which reads its arguments and prints its results."""

import gc
import importlib
from types import ModuleType


def load(module: str) -> ModuleType:
    """Garbage collection would go through torch's objects again and again: a third of the start-up time."""
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()
