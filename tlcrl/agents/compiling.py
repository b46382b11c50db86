"""torch.compile ahead of time, with its results on disk, where all jobs of a sweep find them."""

import contextlib
import copy
import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor, nn

from tlcrl.machine import cache_root

_log = logging.getLogger(__name__)
_OPTIONS = {
    "compile_threads": 1,  # a job has one core, and leaves no pool of processes behind
    "size_asserts": False,
    "guard_filter_fn": torch.compiler.skip_all_guards_unsafe,  # the name of the file stands in for them
}


def compiled(function: Callable[..., Any], examples: tuple[Any, ...], facts: object) -> Callable[..., Any] | None:
    """`function` for arguments with the shapes of `examples`, which are not checked again. None if that fails.

    The repr of `facts` must hold everything that determines what it computes.
    """
    # The code is made for this processor, and the nodes of a cluster may differ.
    folder = cache_root() / "torch" / _digest(torch.__version__, sorted(torch.cpu.get_capabilities().items()))
    path = folder / f"{_digest(facts)}.update"
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # it would warn that there is no CUDA
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # other jobs wait for the first, and then all load at once
            result = None if path.exists() else _compile(function, examples, path)
        result = result or _load(function, path) or _compile(function, examples, path)
    except Exception as error:  # the compiler's errors have no public class
        _log.warning(
            "The update cannot be compiled, as %s. Training goes on without: updates take about twice as long, and "
            "round differently.",
            "there is no C++ compiler" if "C++ compiler" in str(error) else str(error).partition("\n")[0],
        )
        return None
    result.disable_guard_check()
    return result


def what_it_computes(module: nn.Module, *arguments: Any) -> object:
    """Its code, and the operations of one call, which show its settings and whatever it uses from other files."""
    twin = copy.deepcopy(module)  # a call may change buffers
    with torch.random.fork_rng(devices=[]), _Operations() as operations:
        twin(*arguments)
    files = {Path(inspect.getfile(type(part))) for part in module.modules()} | set(Path(__file__).parent.glob("*.py"))
    code = sorted(_digest(file.read_bytes()) for file in files if file.exists())
    return operations.calls, code, [name for name, _ in module.named_parameters()]


class _Operations(torch.overrides.TorchFunctionMode):
    def __init__(self) -> None:
        self.calls: list[Any] = []
        self._numbers: dict[int, tuple[int, Tensor]] = {}  # holding on to a tensor keeps its id its own

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        result = function(*arguments, **options or {})
        name = torch.overrides.resolve_name(function) or function.__name__
        self.calls.append((name, self._described([arguments, sorted((options or {}).items()), result])))
        return result

    def _described(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._described(item) for item in value]
        if not isinstance(value, Tensor):
            return value
        number, _ = self._numbers.setdefault(id(value), (len(self._numbers), value))
        return number, value.shape, value.stride(), value.dtype, value.requires_grad


def _compile(function: Callable[..., Any], examples: tuple[Any, ...], path: Path) -> Any:
    lazy: Any = torch.compile(function, fullgraph=True, dynamic=False, options=dict[str, Any](_OPTIONS))
    result, draft = lazy.aot_compile((examples, {})), path.with_suffix(f".{os.getpid()}.draft")
    with contextlib.suppress(Exception):  # a network that cannot be pickled still runs compiled
        result.save_compiled_function(str(draft))
        draft.replace(path)
    return result


def _load(function: Callable[..., Any], path: Path) -> Any:
    """None if the file is damaged."""
    with contextlib.suppress(Exception), path.open("rb") as file:
        return torch.compiler.load_compiled_function(file, f_globals=function.__globals__)


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
