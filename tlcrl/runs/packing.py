"""Turns an agent's state into what a checkpoint can hold without any code in it, and back."""

from collections import deque
from typing import Any

import numpy as np

from tlcrl.errors import UserError

_TAG = "tlcrl:packed"
_AS_THEY_ARE = (bool, int, float, str, bytes, type(None))


def pack(value: Any, where: str = "state()") -> Any:
    import torch

    if type(value) in _AS_THEY_ARE or isinstance(value, torch.Tensor):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return {_TAG: "array" if isinstance(value, np.ndarray) else "scalar", "of": torch.from_numpy(np.array(value))}
    if isinstance(value, dict):
        return {_plain_key(key, where): pack(item, f"{where}[{key!r}]") for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([pack(item, f"{where}[...]") for item in value])
    if isinstance(value, deque):
        return {_TAG: "deque", "of": pack(list(value), where), "limit": value.maxlen}
    raise UserError(
        f"agent: {where} is a {type(value).__name__}, which cannot be saved. Use tensors, arrays, numbers and "
        "strings, in lists, tuples, deques and dicts. Of a module or an optimiser, save its state_dict()."
    )


def unpack(value: Any) -> Any:
    match value:
        case {"tlcrl:packed": "array"}:
            return value["of"].numpy().copy()
        case {"tlcrl:packed": "scalar"}:
            return value["of"].numpy()[()]
        case {"tlcrl:packed": "deque"}:
            return deque(unpack(value["of"]), value["limit"])
        case dict():
            return {key: unpack(item) for key, item in value.items()}
        case list() | tuple():
            return type(value)(map(unpack, value))
    return value


def _plain_key(key: Any, where: str) -> Any:
    if type(key) is tuple:
        return tuple(_plain_key(part, where) for part in key)
    return key.item() if isinstance(key, np.generic) else pack(key, f"a key of {where}")
