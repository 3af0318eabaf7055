"""Make the programs that stand in for another in one question. Each says which that is."""

from collections.abc import Callable
from dataclasses import replace

from migrator.prover import ir

_WRAPPING = ("lshift", "add", "sub", "mul")


def widened_first(program: ir.Program) -> ir.Program | None:
    """Return a decoder with `UInt32(x) << 16` wherever it has `UInt32(x << 16)`, if it has any.

    If that is a right conversion, the decoder is a wrong one, however little it resembles it.
    """
    if program.encodes or not any(map(_widens_late, program.operations)):
        return None

    def widened(op: ir.Op) -> ir.Expr:
        inner = op.args[0]
        if not _widens_late(op) or not isinstance(inner, ir.Op):
            return op
        operands = tuple(replace(op, args=(operand,)) for operand in inner.args)
        return replace(inner, dtype=op.dtype, args=operands)

    return replace(program, result=_changed(program.result, widened))


def _widens_late(op: ir.Op) -> bool:
    inner = op.args[0] if op.name == "cast" else None
    return (
        isinstance(inner, ir.Op)
        and inner.name in _WRAPPING
        and ir.is_integer(inner.dtype)
        and ir.is_integer(op.dtype)
        and ir.width(inner.dtype) < ir.width(op.dtype)
    )


def past_the_scale(program: ir.Program) -> ir.Program:
    """Return an encoder that only ever uses `x / scale` as a function of that quotient.

    At a scale of 1 the two differ only on a NaN, whose quotient has unknown bits. So two encoders
    that agree on every quotient agree on every input. Any other program comes back as it is.
    """
    if not program.encodes or program.noise is not None:
        return program
    value, one = ir.Var(program.input, 0), ir.Extra(ir.constant(program.input, 1))
    extras = enumerate(program.extras, 1)
    scales = [ir.Var(program.input, -number) for number, extra in extras if extra == one]
    scaled = [
        op
        for op in program.operations
        if op.name in ("mul", "truediv") and any(_scales(op, value, scale) for scale in scales)
    ]
    if len(set(scaled)) != 1 or len(scaled) != ir.nodes(program.result).count(value):
        return program
    result = _changed(program.result, lambda op: value if op == scaled[0] else op)
    return replace(program, result=result)


def _scales(op: ir.Op, value: ir.Var, scale: ir.Var) -> bool:
    return op.args == (value, scale) or (op.name == "mul" and op.args == (scale, value))


def _changed(expr: ir.Expr, change: Callable[[ir.Op], ir.Expr]) -> ir.Expr:
    """Return an expression with a change made to each operation, the innermost first."""
    if isinstance(expr, ir.Op):
        return change(replace(expr, args=tuple(_changed(arg, change) for arg in expr.args)))
    return replace(expr, body=_in_block(expr.body, change)) if isinstance(expr, ir.Call) else expr


def _in_block(block: ir.Block, change: Callable[[ir.Op], ir.Expr]) -> ir.Block:
    return tuple(_in_statement(statement, change) for statement in block)


def _in_statement(step: ir.Stmt, change: Callable[[ir.Op], ir.Expr]) -> ir.Stmt:
    if isinstance(step, ir.If):
        then, otherwise = (_in_block(block, change) for block in (step.then, step.otherwise))
        return ir.If(_changed(step.condition, change), then, otherwise, step.place)
    if isinstance(step, ir.Check | ir.Loop):
        return replace(step, body=_in_block(step.body, change))
    if isinstance(step, ir.Assign | ir.Exit) and step.value:
        return replace(step, value=_changed(step.value, change))
    return step
