"""A Numba type for a vector of lanes, so that plain arithmetic compiles to SIMD instructions of a stated width.

Left to LLVM's loop vectoriser, speed depends on the lane count and state lives in memory. With an explicit type,
every width runs the same operations in the same order, and so gives the same bits. A width that the processor
lacks is split by LLVM. Only code that is being compiled imports this module.
"""

import inspect
import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

from rwmh_cli.compiler import vecmath

_FLOAT, _INDEX = ir.DoubleType(), ir.IntType(32)
_ELEMENTS = {"float": _FLOAT, "bits": ir.IntType(64), "mask": ir.IntType(1)}

inlined = register_jitable(forceinline=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)


class Lanes(types.Type):
    """`width` floats, 64-bit words or truth values."""

    def __init__(self, kind: str, width: int) -> None:
        self.kind, self.width = kind, width
        super().__init__(f"{kind}x{width}")


class Rows(types.Type):
    """A pointer to consecutive `Lanes`. Index it to load or store one; add to it to skip some."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        super().__init__(f"rows_{lanes}")


def _vector(lanes: Lanes) -> ir.VectorType:
    return ir.VectorType(_ELEMENTS[lanes.kind], max(lanes.width, 2) if lanes.kind == "mask" else lanes.width)


register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _vector(lanes)))
register_model(Rows)(lambda manager, rows: models.PrimitiveModel(manager, rows, _vector(rows.lanes).as_pointer()))


def _shuffle(builder: Any, vector: Any, picks: list[int]) -> Any:
    """The picked lanes. One past the end is undefined, which costs nothing."""
    undefined = ir.Constant(vector.type, ir.Undefined)
    return builder.shuffle_vector(vector, undefined, ir.Constant(ir.VectorType(_INDEX, len(picks)), picks))


def _widen(context: Any, builder: Any, value: Any, source: Any, target: Lanes) -> Any:
    """Repeats a number or a narrower vector across the target's lanes."""
    if not isinstance(source, Lanes):
        value = context.cast(builder, value, source, types.float64 if target.kind == "float" else types.int64)
        source = Lanes(target.kind, 1)
        value = builder.insert_element(ir.Constant(_vector(source), None), value, _INDEX(0))
    if source.width == target.width:
        return value
    return _shuffle(builder, value, [lane % source.width for lane in range(target.width)])


def _map_lanes(builder: Any, vector: Any, to_float: Callable[[Any], Any]) -> Any:
    result = ir.Constant(ir.VectorType(_FLOAT, vector.type.count), None)
    for lane in map(_INDEX, range(vector.type.count)):
        result = builder.insert_element(result, to_float(builder.extract_element(vector, lane)), lane)
    return result


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    vector = values[0].type
    signature = ir.FunctionType(vector, [vector] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{vector.count}f64")
    return builder.call(function, values)


def _define(function: Callable[..., Any], arity: int, emit: Callable[..., Any], result: str | None = None) -> None:
    """Makes `function` an elementwise operation. `emit` gets the builder, the operands' kind and the operands."""

    def operand_type(operands: tuple[Any, ...]) -> Lanes | None:
        vectors = [operand for operand in operands if isinstance(operand, Lanes)]
        if not vectors or not all(isinstance(operand, Lanes | types.Number) for operand in operands):
            return None
        values = vectors[1:] if function is vecmath.where else vectors
        return Lanes(values[0].kind if values else "float", max(vector.width for vector in vectors))

    def result_type(*operands: Any) -> Lanes | None:
        common = operand_type(operands)
        return common and Lanes(result or common.kind, common.width)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = operand_type(signature.args)
        assert common is not None
        widened = [_widen(context, builder, *pair, common) for pair in zip(values, signature.args, strict=True)]
        return emit(builder, common.kind, *widened)

    # Numba reads a typer's signature, which must name each argument.
    typers = {1: lambda a: result_type(a), 2: lambda a, b: result_type(a, b), 3: lambda a, b, c: result_type(a, b, c)}
    type_callable(function)(lambda _: typers[arity])
    for pattern in range(1, 2**arity):
        lower_builtin(function, *(Lanes if pattern >> place & 1 else types.Number for place in range(arity)))(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, kind, a, b: getattr(builder, f"f{name}" if kind == "float" else name)(a, b)


def _as_vector(builder: Any, value: Any) -> Any:
    """A single float as two lanes, behind a fence that stops LLVM from making it a scalar again.

    A scalar comparison goes through the flags register or a branch, which doubles the time of a lone chain.
    """
    return _llvm(builder, "arithmetic.fence", _shuffle(builder, value, [0, 1])) if value.type.count == 1 else value


def _select(builder: Any, _: str, mask: Any, chosen: Any, otherwise: Any) -> Any:
    result = builder.select(mask, _as_vector(builder, chosen), _as_vector(builder, otherwise))
    return _shuffle(builder, _llvm(builder, "arithmetic.fence", result), [0]) if chosen.type.count == 1 else result


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: str, a: Any, b: Any) -> Any:
        if kind != "float":
            mask = builder.icmp_unsigned(sign, a, b)
            return _shuffle(builder, mask, [0, 0]) if a.type.count == 1 else mask
        return (builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered)(
            sign, _as_vector(builder, a), _as_vector(builder, b)
        )

    return emit


def _bitcast(kind: str) -> Callable[..., Any]:
    return lambda builder, _, value: builder.bitcast(value, _vector(Lanes(kind, value.type.count)))


def _from_libm(name: str) -> Callable[..., Any]:
    """A rarely used function, called in the system's library for one lane after another."""

    def emit(builder: Any, _: str, vector: Any) -> Any:
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_FLOAT, [_FLOAT]), name)
        return _map_lanes(builder, vector, lambda element: builder.call(function, [element]))

    return emit


for _name, _instruction in {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "truediv": "div",
    "and_": "and_",
    "or_": "or_",
    "xor": "xor",
    "lshift": "shl",
    "rshift": "lshr",
}.items():
    _define(getattr(operator, _name), 2, _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), 2, _comparison(_sign), "mask")
_define(operator.iadd, 2, _arithmetic("add"))
_define(operator.neg, 1, lambda builder, _, value: builder.fneg(value))
_define(abs, 1, lambda builder, _, value: _llvm(builder, "fabs", value))
_define(vecmath.sqrt, 1, lambda builder, _, value: _llvm(builder, "sqrt", value))
_define(vecmath.floor, 1, lambda builder, _, value: _llvm(builder, "floor", value))
_define(vecmath.fma, 3, lambda builder, _, *values: _llvm(builder, "fmuladd", *values))
_define(vecmath.where, 3, _select)
_define(vecmath.atan, 1, _from_libm("atan"))
_define(vecmath.erfc, 1, _from_libm("erfc"))
_define(vecmath.to_bits, 1, _bitcast("bits"), "bits")
_define(vecmath.from_bits, 1, _bitcast("float"), "float")


@type_callable(vecmath.polynomial)
def _type_polynomial(_: Any) -> Callable[..., Any]:
    return lambda x, coefficients: x


@lower_builtin(vecmath.polynomial, Lanes, types.UniTuple)
def _horner(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    total, *rest = (
        _widen(context, builder, coefficient, types.float64, signature.return_type)
        for coefficient in cgutils.unpack_tuple(builder, values[1])
    )
    for coefficient in rest:
        total = _llvm(builder, "fmuladd", total, values[0], coefficient)
    return total


type_callable(operator.add)(lambda _: lambda rows, skip: rows if isinstance(rows, Rows) else None)
type_callable(operator.getitem)(lambda _: lambda rows, index: rows.lanes if isinstance(rows, Rows) else None)
type_callable(operator.setitem)(lambda _: lambda rows, index, value: types.none if isinstance(rows, Rows) else None)


@lower_builtin(operator.add, Rows, types.Integer)
def _skip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(values[0], [values[1]])


@lower_builtin(operator.getitem, Rows, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_skip(context, builder, signature, values), align=8)


@lower_builtin(operator.setitem, Rows, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = _widen(context, builder, values[2], signature.args[2], signature.args[0].lanes)
    builder.store(value, _skip(context, builder, signature, values), align=8)
    return context.get_dummy_value()


def _reinterpret(pointer: Any, *operands: Any) -> Any:
    """An intrinsic that reads its first operand, an address or other rows, as the given type of pointer."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert = builder.bitcast if isinstance(operands[0], Rows) else builder.inttoptr
        return convert(values[0], context.get_value_type(pointer))

    return pointer(*operands), lower


@intrinsic(prefer_literal=True)
def float_rows(_: Any, address: Any, width: Any) -> Any:
    return _reinterpret(Rows(Lanes("float", width.literal_value)), address, width)


@intrinsic(prefer_literal=True)
def bit_rows(_: Any, address: Any, width: Any) -> Any:
    return _reinterpret(Rows(Lanes("bits", width.literal_value)), address, width)


@intrinsic
def floats(_: Any, address: Any) -> Any:
    return _reinterpret(types.CPointer(types.float64), address)


@intrinsic
def integers(_: Any, address: Any) -> Any:
    return _reinterpret(types.CPointer(types.int64), address)


@intrinsic
def record_at(_: Any, address: Any, dtype: Any) -> Any:
    return _reinterpret(dtype.dtype, address, dtype)


@intrinsic(prefer_literal=True)
def stack_rows(_: Any, count: Any, width: Any) -> Any:
    """Rows on the stack, which LLVM keeps in registers when it can resolve every index."""
    rows = Rows(Lanes("float", width.literal_value))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.alignstack = 64  # or registers that spill straddle cache lines
        space = cgutils.alloca_once(builder, ir.ArrayType(_vector(rows.lanes), count.literal_value))
        return builder.bitcast(space, context.get_value_type(rows))

    return rows(count, width), lower


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, width: Any) -> Any:
    lanes = Lanes("float", width.literal_value)
    return lanes(value, width), lambda context, builder, _, values: _widen(context, builder, values[0], value, lanes)


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, width: Any) -> Any:
    lanes = Lanes("float", width.literal_value)
    return lanes(width), lambda *_: ir.Constant(_vector(lanes), [float(lane) for lane in range(lanes.width)])


@intrinsic
def gather(_: Any, rows: Any, indices: Any) -> Any:
    """One float from one-lane rows for each lane of `indices`."""
    lanes = Lanes("float", indices.width)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base = builder.bitcast(values[0], _FLOAT.as_pointer())
        return _map_lanes(builder, values[1], lambda index: builder.load(builder.gep(base, [index])))

    return lanes(rows, indices), lower


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """The sum across lanes, as one lane, in a fixed order."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = values[0]
        while half := total.type.count // 2:
            total = builder.fadd(*(_shuffle(builder, total, list(range(at, at + half))) for at in (0, half)))
        return total

    return Lanes("float", 1)(vector), lower


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Calls the C function at an address, with a tuple of 64-bit integers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = cgutils.unpack_tuple(builder, values[1])
        function = ir.FunctionType(ir.VoidType(), [word.type for word in words])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), words)
        return context.get_dummy_value()

    return types.none(address, arguments), lower


def inline_functions(module: ModuleType, except_for: tuple[str, ...] = ()) -> None:
    """Lets compiled code call a module's plain functions, which spares that module the import of Numba."""
    for name, function in vars(module).items():
        if inspect.isfunction(function) and function.__module__ == module.__name__ and name not in except_for:
            inlined(function)


inline_functions(vecmath, ("sqrt", "floor", "atan", "erfc", "fma", "where", "to_bits", "from_bits", "polynomial"))
