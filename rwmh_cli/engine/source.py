"""Writes a target as the source of one `log_density(point, data)`, and packs the data that it reads.

With few rows of data, a vector holds one quantity for several chains. With many, there is one chain at a time and
the loops over rows are vectorised instead. The row count alone decides, so that threads change no byte.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.compiler.graph import (
    ELEMENTWISE,
    Expr,
    Value,
    in_order,
    is_elementwise_vector,
    parameters,
    split_constant,
    total,
    where,
)
from rwmh_cli.language.parameters import constrain
from rwmh_cli.targets.python import PythonDensity
from rwmh_cli.targets.target import Target

MANY_ROWS = 24
ROW_PADDING = 32  # the widest loop over rows; it may read this far past a vector's end
LARGEST_FIXED_DIM = 2  # up to here, sizes are literals, so that the whole state fits in registers


@dataclass(frozen=True)
class Program:
    source: str
    data: Floats  # its first word is for the address of a Python callback, whose exchange area comes last
    constant: float  # left out of the compiled log-density


def rows_of_data(target: Target) -> int:
    """The length of the longest loop in a model, or 0 where loops are only over coordinates."""
    nodes = in_order([target.log_density]) if target.is_model else []
    return max((node.size or 0 for node in nodes), default=0)


def write_program(target: Target, width: int, transformed: bool) -> Program:
    writer = _Writer(width, rows_of_data(target) >= MANY_ROWS, target.dim <= LARGEST_FIXED_DIM)
    dim = writer.integer(target.dim)
    writer.lines.append(f"values = point + {dim if transformed else 0}")
    jacobian: Value = 0.0
    for parameter in target.parameters if transformed else ():
        for offset, size, lower, upper in parameter.pieces(parameter.mapped_bounds):
            value, log_slope = constrain(parameters(offset - target.dim, size), lower, upper)
            writer.store(offset, value)
            jacobian = jacobian + total(log_slope)
    violations = sum(parameter.violations(strict=transformed) for parameter in target.parameters)
    if isinstance(target.log_density, PythonDensity):
        result, constant = writer.call_back(where(violations < 0.5, 0.0, -math.inf), dim, target.dim), 0.0
    else:
        varying, constant = split_constant(target.log_density)
        result = writer.scalar(where(violations < 0.5, varying, -math.inf))
    if transformed:
        writer.lines.append(f"values[{dim}] = {writer.scalar(jacobian)}")
        result += f" + values[{dim}]"
    body = ["numbers, table = float_rows(data, 1), integers(data)", *writer.lines, f"return {result}"]
    return Program(
        "def log_density(point, data):\n" + "".join(f"    {line}\n" for line in body), writer.pack(), constant
    )


class _Writer:
    """Emits statements for expressions. Sizes and data go through a table, so that new data compiles nothing."""

    def __init__(self, width: int, vectorise_rows: bool, literal_sizes: bool) -> None:
        self.lines: list[str] = []
        self.width, self._vectorise_rows, self._literal_sizes = width, vectorise_rows, literal_sizes
        self._table: list[np.generic | np.ndarray] = [np.int64(0)]
        self._names: dict[Expr, str] = {}
        self._count = 0

    def pack(self) -> Floats:
        """The table, in which an array stands as its byte offset, followed by the arrays."""
        head = np.zeros(-(-len(self._table) // 8) * 8, np.int64)
        arrays, end = [], len(head)
        for slot, entry in enumerate(self._table):
            if entry.ndim:
                arrays.append(entry.ravel().view(np.int64))
                head[slot], end = 8 * end, end + entry.size
            else:
                head[slot] = entry.view(np.int64)
        return np.concatenate([head, *arrays]).view(np.float64)

    def integer(self, value: int) -> str:
        if self._literal_sizes and abs(value) <= LARGEST_FIXED_DIM:
            return str(value)
        return self.assign(f"table[{self.slot(np.int64(value))}]")

    def scalar(self, root: Value) -> str:
        """Emits what a scalar needs. Sums of one length that are ready at the same time share a loop."""
        if not isinstance(root, Expr):
            return f"splat({_literal(root)}, {self.width})"
        nodes = in_order([root], lambda node: node not in self._names)
        stage: dict[Expr, int] = {}
        stages: dict[int, list[Expr]] = defaultdict(list)
        for node in nodes:
            below = max((stage.get(arg, 0) for arg in node.args if isinstance(arg, Expr)), default=0)
            stage[node] = below + (node.op == "sum")
            if node.size is None and node not in self._names:
                stages[stage[node]].append(node)
        for _, ready in sorted(stages.items()):
            loops = defaultdict(list)
            for node in ready:
                if node.op == "sum":
                    loops[node.args[0].size].append(node)
            for size, sums in loops.items():
                self._sum_loop(size, sums)
            for node in ready:
                if node.op != "sum":
                    text = f"values[{node.detail}]" if node.op == "element" else self.formula(node, self.operand)
                    self._names[node] = self.assign(text)
        return self._names[root]

    def store(self, offset: int, value: Expr) -> None:
        if value.size is None:
            self.lines.append(f"values[{offset}] = {self.scalar(value)}")
            return
        loop = _Loop(self, value.size, 1, "i")
        loop.body.append(f"values[{self.integer(offset)} + i] = {loop.element(value)}")
        self.lines += loop.statements()

    def call_back(self, guard: Value, dim: str, rows: int) -> str:
        guard_name = self.scalar(guard)
        exchange = self.rows(np.zeros((rows + 1) * self.width), self.width)
        self.lines += [
            f"copy_rows(values, {exchange}, {dim})",
            f"{exchange}[{dim}] = {guard_name}",
            "call(table[0], ())",
        ]
        return f"{exchange}[{dim}]"

    def _sum_loop(self, size: int, sums: list[Expr]) -> None:
        step = 1 if not self._vectorise_rows or size < MANY_ROWS else 8 if size < 256 else ROW_PADDING
        loop = _Loop(self, size, step, "i")
        width, results = max(step, self.width), []
        if step > 1:
            loop.body.append(f"live = lane_numbers({step}) < {loop.size} - i * {step}")
        for node in sums:
            name, as_product = self.assign(f"splat(0.0, {width})"), node.args[0].op == "log1p_exp"
            term = loop.element(node.args[0].args[0] if as_product else node.args[0])
            if step > 1:
                term = f"where(live, {term}, {-100.0 if as_product else 0.0})"
            if as_product:
                product = self.assign(f"splat(1.0, {width})")
                loop.body.append(f"{name}, {product} = add_log1p_exp({name}, {product}, {term})")
            else:
                loop.body.append(f"{name} += {term}")
            results.append(f"{name} + log({product})" if as_product else name)
        self.lines += loop.statements()
        for node, result in zip(sums, results, strict=True):
            self._names[node] = self.assign(f"sum_lanes({result})" if step > 1 else result)

    def formula(self, node: Expr, operand: Callable[[Value], str]) -> str:
        if node.op == "add":
            for product, other in (node.args, node.args[::-1]):
                if isinstance(product, Expr) and product.op == "mul" and product.size == node.size:
                    return f"fma({operand(product.args[0])}, {operand(product.args[1])}, {operand(other)})"
        operands = [operand(arg) for arg in node.args]
        return ELEMENTWISE[node.op][1].format(*operands)

    def operand(self, value: Value) -> str:
        if isinstance(value, Expr):
            return self._names[value]
        if type(value) in (int, float):
            return _literal(value)
        return self.assign(_as_stored(f"numbers[{self.slot(np.float64(value))}]", value))

    def rows(self, array: np.ndarray, width: int) -> str:
        kind = "bit" if array.dtype == np.int64 else "float"
        return self.assign(f"{kind}_rows(data + table[{self.slot(array)}], {width})")

    def slot(self, entry: np.generic | np.ndarray) -> int:
        self._table.append(entry)
        return len(self._table) - 1

    def assign(self, text: str, lines: list[str] | None = None) -> str:
        self._count += 1
        (self.lines if lines is None else lines).append(f"v{self._count} = {text}")
        return f"v{self._count}"


class _Loop:
    """A loop that takes `step` elements of some vectors at a time. What is the same each time goes before it."""

    def __init__(self, writer: _Writer, size: int, step: int, index: str) -> None:
        self.body: list[str] = []
        self.size = writer.integer(size)
        self._writer, self._step, self.index = writer, step, index
        self._padding = -size % ROW_PADDING if step > 1 else 0
        self._names: dict[Expr, str] = {}

    def statements(self) -> list[str]:
        rounds = self.size if self._step == 1 else f"({self.size} + {self._step - 1}) // {self._step}"
        return [f"for {self.index} in range({rounds}):", *(f"    {line}" for line in self.body)]

    def element(self, vector: Expr) -> str:
        for node in in_order([vector], lambda node: is_elementwise_vector(node) and node not in self._names):
            if node.size is not None and node not in self._names:
                self._names[node] = self._writer.assign(self._text(node), self.body)
        return self._names[vector]

    def _text(self, node: Expr) -> str:
        writer, step, index = self._writer, self._step, self.index
        if node.op == "span":
            start = f"values + {writer.integer(node.detail)}"
            return f"{writer.assign(start if step == 1 else f'float_rows({start}, {step})')}[{index}]"
        if node.op == "gather":
            positions = self._padded(node.detail)
            if step == 1:
                return f"values[{writer.assign(f'integers(data + table[{writer.slot(positions)}])')}[{index}]]"
            return f"gather(values, {writer.rows(positions, step)}[{index}])"
        return self._dot(node) if node.op == "dot" else writer.formula(node, self.operand)

    def _dot(self, node: Expr) -> str:
        writer, columns = self._writer, node.detail.shape[1]
        blocks = self._padded(node.detail).reshape(-1, self._step, columns).transpose(0, 2, 1)
        matrix = writer.rows(np.ascontiguousarray(blocks), self._step)
        inner = _Loop(writer, columns, 1, f"{self.index}_k")
        weight = inner.element(node.args[0])
        name = writer.assign(f"splat(0.0, {max(self._step, writer.width)})", self.body)
        inner.body.append(f"{name} = fma({matrix}[{self.index} * {inner.size} + {inner.index}], {weight}, {name})")
        self.body += inner.statements()
        return name

    def operand(self, value: Value) -> str:
        if isinstance(value, Expr):
            return self._writer.scalar(value) if value.size is None else self._names[value]
        if np.ndim(value) == 0:
            return self._writer.operand(value)
        column = self._writer.rows(self._padded(value.astype(np.float64)), self._step)
        return _as_stored(f"{column}[{self.index}]", value)

    def _padded(self, array: np.ndarray) -> np.ndarray:
        return np.concatenate([array, np.repeat(array[-1:], self._padding, axis=0)])


def _literal(number: float) -> str:
    return f"({float(number)!r})"


def _as_stored(text: str, value: Value) -> str:
    """Truth values are stored as 0 and 1."""
    return f"({text} != 0.0)" if np.asarray(value).dtype == bool else text
