"""One kernel for each float type that applies every math operation, and NumPy's answers."""

import math

import numpy as np

UNARY = {
    **{name: getattr(np, name) for name in ("cbrt", "ceil", "cos", "cosh", "exp", "exp2", "expm1")},
    **{name: getattr(np, name) for name in ("floor", "log", "log10", "log1p", "log2", "sin")},
    **{name: getattr(np, name) for name in ("sinh", "sqrt", "tan", "tanh", "trunc")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("cos", "sin", "sinh", "tan", "tanh")},
    "absf": np.abs,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "round": lambda x: np.floor(x + 0.5),
    "roundeven": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
# Each operation's operands and answer, for x in (0, 1) and y above 1.
OPERATIONS = {
    **{f"math.{name}": ("%x", lambda x, y, f=f: f(x)) for name, f in UNARY.items()},
    "math.acosh": ("%y", lambda x, y: np.arccosh(y)),
    "math.atan2": ("%x, %y", np.arctan2),
    "math.copysign": ("%x, %y", np.copysign),
    "math.fma": ("%x, %y, %y", lambda x, y: x * y + y),
    "math.powf": ("%x, %y", np.power),
    "arith.divf": ("%x, %y", np.divide),
    "arith.maximumf": ("%x, %y", np.maximum),
    "arith.minnumf": ("%x, %y", np.minimum),
    "arith.remf": ("%y, %x", lambda x, y: np.fmod(y, x)),
}
TYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64}


def source():
    lines = ["gpu.module @math {"]
    for t in TYPES:
        line, table = f"memref<?x{t}>", f"memref<?x?x{t}>"
        lines += [
            f"gpu.func @math_{t}(%xs: {line}, %ys: {line}, %out: {table}) kernel {{",
            "%t = gpu.thread_id x",
            f"%x = memref.load %xs[%t] : {line}",
            f"%y = memref.load %ys[%t] : {line}",
        ]
        for row, (name, (operands, _)) in enumerate(OPERATIONS.items()):
            lines += [
                f"%row{row} = arith.constant {row} : index",
                f"%r{row} = {name} {operands} : {t}",
                f"memref.store %r{row}, %out[%row{row}, %t] : {table}",
            ]
        lines += ["gpu.return", "}"]
    return "\n".join([*lines, "}"])
