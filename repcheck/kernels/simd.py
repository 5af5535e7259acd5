"""The register block of the dense CPU kernels, in LLVM's portable vector types.

numba vectorises a loop with one running sum, but cannot keep a block of sums in vector registers,
which is what a matrix product needs to near the processor's limit.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from .compiled import jit

ROWS = 8
VECTOR_BYTES = 64 if "+avx512f" in get_host_cpu_features() else 32


@jit
def aligned_zeros(size: int, like: np.ndarray) -> np.ndarray:
    """Zeros of the type of `like`, placed so that no vector straddles a cache line."""
    spare = np.zeros(size + VECTOR_BYTES, like.dtype)
    start = (-np.int64(spare.ctypes.data) % VECTOR_BYTES) // like.itemsize
    return spare[start : start + size]


@intrinsic
def pointer_to(_typing: Any, address: Any, like: Any) -> Any:
    """An address as a pointer to elements of the type of `like`."""
    pointer = types.CPointer(like.dtype)

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(pointer))

    return pointer(address, like), build


@intrinsic
def multiply_block(_typing: Any, rows: Any, tile: Any, lookup: Any, count: Any, out: Any) -> Any:
    """out[r, lane] = Σ row r[j] · tile[lookup[j], lane] over j < count.

    `rows` holds the addresses of ROWS rows, and `tile` is the address of a matrix one vector wide.
    `lookup` is an int32 array, or None for j itself. Nothing is checked against bounds.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def data(position: int) -> Any:
            return context.make_array(signature.args[position])(
                context, builder, args[position]
            ).data

        def load(pointer: Any, index: Any, kind: Any) -> Any:
            place = builder.gep(pointer, [index], source_etype=kind)
            return builder.load(place, align=1, typ=kind)

        bits, i32, i64 = out.dtype.bitwidth, ir.IntType(32), ir.IntType(64)
        lanes = VECTOR_BYTES * 8 // bits
        scalar = context.get_value_type(out.dtype)
        vector = ir.VectorType(scalar, lanes)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f{bits}"
        )
        first_lane = ir.Constant(ir.VectorType(i32, lanes), None)
        zero = ir.Constant(vector, None)
        starts = [
            builder.inttoptr(load(data(0), i64(r), i64), scalar.as_pointer()) for r in range(ROWS)
        ]
        columns = builder.inttoptr(args[1], vector.as_pointer())
        sums = [cgutils.alloca_once_value(builder, zero) for _ in range(ROWS)]
        with cgutils.for_range(builder, args[3]) as loop:
            place = loop.index
            if lookup != types.none:
                place = builder.zext(load(data(2), place, i32), i64)
            right = load(columns, place, vector)
            for start, total in zip(starts, sums, strict=True):
                left = builder.insert_element(zero, load(start, loop.index, scalar), i32(0))
                left = builder.shuffle_vector(left, zero, first_lane)
                builder.store(builder.call(multiply_add, [left, right, builder.load(total)]), total)
        result = builder.bitcast(data(4), vector.as_pointer())
        for r, total in enumerate(sums):
            place = builder.gep(result, [i64(r)], source_etype=vector)
            builder.store(builder.load(total), place, align=1)
        return context.get_dummy_value()

    return types.void(rows, types.int64, lookup, types.int64, out), build
