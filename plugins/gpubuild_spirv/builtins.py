"""Turn math operations into calls of OpenCL's built-in functions, the device library here."""

from __future__ import annotations

from typing import Any

from mlir import ir
from mlir.dialects import vector

from gpubuild.plugin.compiler import body, create, replace, walk

_SAME_NAME = (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 "
    "log log10 log1p log2 rsqrt sin sinh tan tanh"
)
_FUNCTIONS = {
    **{f"math.{name}": name for name in _SAME_NAME.split()},
    "math.powf": "pow",
    "math.fpowi": "pown",
    "arith.remf": "fmod",
}
_MANGLED = {"f16": "Dh", "f32": "f", "f64": "d", "i32": "i"}


def call_builtins(module: Any) -> None:
    for op in walk(module, *_FUNCTIONS):
        types = [str(_scalar(operand.type)) for operand in op.operands]
        result = op.result.type
        if not set(types) <= _MANGLED.keys() or getattr(result, "rank", 1) != 1:
            continue  # Left for upstream's conversion, or for the report of what is unsupported.
        name = _FUNCTIONS[op.name]
        mangled = f"_Z{len(name)}{name}{''.join(_MANGLED[kind] for kind in types)}"
        _declare(module, mangled, types)
        with ir.InsertionPoint(op), op.location:
            if isinstance(result, ir.VectorType):
                lanes = [
                    _call(mangled, [vector.extract(operand, [], [lane]) for operand in op.operands])
                    for lane in range(result.shape[0])
                ]
                replace(op, vector.from_elements(result, lanes))
            else:
                replace(op, _call(mangled, list(op.operands)))


def _scalar(value_type: Any) -> Any:
    return value_type.element_type if isinstance(value_type, ir.VectorType) else value_type


def _declare(module: Any, name: str, types: list[str]) -> None:
    if name not in ir.SymbolTable(module):
        signature = f"({', '.join(types)}) -> {types[0]}"
        body(module).append(ir.Operation.parse(f"llvm.func spir_funccc @{name}{signature}"))


def _call(name: str, operands: list[Any]) -> Any:
    return create(
        "llvm.call",
        operands[0].type,
        operands,
        callee=ir.FlatSymbolRefAttr.get(name),
        CConv=ir.Attribute.parse("#llvm.cconv<spir_funccc>"),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([len(operands), 0]),
        op_bundle_sizes=ir.DenseI32ArrayAttr.get([]),
    )
