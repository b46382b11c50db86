"""A vector of floats for numba, which by itself does not keep a tile of a matrix product in registers."""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.extending import models, register_model

LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16  # two registers
_VECTOR, _INT = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
_intrinsic: Any = numba.extending.intrinsic  # whose callers leave out the first argument
_FUSED = ("contract",)  # lets a multiplication and an addition become one instruction


class _Vector(numba.types.Type):
    pass


_vector = _Vector("tlcrl_vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The first two arguments are a contiguous float32 array and an index into its memory, which is not checked."""
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        return builder.load(address, align=4, typ=_VECTOR)

    return _vector(array, numba.intp), generate


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        builder.store(arguments[2], address, align=4)

    return numba.void(array, numba.intp, _vector), generate


@_intrinsic
def multiply_add(_: Any, array: Any, index: Any, vector: Any, total: Any) -> Any:
    """array[index] * vector + total."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = builder.load(_address(context, builder, signature, arguments))
        first = builder.insert_element(_VECTOR(None), factor, _INT(0))
        spread = builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))
        return builder.fadd(builder.fmul(spread, arguments[2], flags=_FUSED), arguments[3], flags=_FUSED)

    return _vector(array, numba.intp, _vector, _vector), generate
