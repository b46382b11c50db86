"""torch.compile with its results on disk, where all jobs of a sweep find them."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from filelock import FileLock

from tlcrl.machine import cache_root

_log = logging.getLogger(__name__)
_OPTIONS = {
    "compile_threads": 1,  # a job has one core, and leaves no pool of processes behind
    "cpp_wrapper": True,  # for small networks, calling the kernels from Python takes as long as they do
    "size_asserts": False,
    "guard_filter_fn": torch.compiler.skip_all_guards_unsafe,  # one network, with batches of one shape
}


def compile_and_call(function: Callable[..., Any], description: str, *arguments: Any) -> tuple[Any, Any] | None:
    """The compiled function, which takes only arguments of these shapes, and its first result. None if that fails.

    Jobs with the same `description` wait for the first of them to compile, and then read its work.
    """
    # The code is made for this processor, and the nodes of a cluster may differ.
    folder = cache_root() / "torch" / _digest(torch.__version__, dict(torch.cpu.get_capabilities()))
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    done = folder / f"{_digest(description)}.done"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        compiled = torch.compile(  # type: ignore[call-overload]
            function, fullgraph=True, dynamic=False, isolate_recompiles=True, options=dict(_OPTIONS)
        )
        with FileLock(done.with_suffix(".lock")) if not done.exists() else nullcontext() as lock:
            if lock and done.exists():
                lock.release()
            done_before = done.exists()
            result = compiled(*arguments)
            if not done_before:
                done.touch()
    except Exception as error:  # the compiler's errors have no public class
        reason = "there is no C++ compiler" if "C++ compiler" in str(error) else str(error).partition("\n")[0]
        _log.warning(
            "The update cannot be compiled, as %s. Training goes on without: updates take two to three times as long, "
            "and round differently.",
            reason,
        )
        return None
    return compiled, result


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
