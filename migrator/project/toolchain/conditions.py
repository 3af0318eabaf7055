"""Decide pixi's conditions, such as `if(unix and not aarch64)`, for Linux on x86-64."""

import ast

_TRUE = ("unix", "linux", "linux64", "x86_64")
_FALSE = ("osx", "win", "emscripten", "aarch64", "arm64", "ppc64le", "s390x", "wasm32")
_VALUES: dict[str, object] = {
    **dict.fromkeys(_TRUE, True),
    **dict.fromkeys(_FALSE, False),
    **dict.fromkeys(("build_platform", "host_platform", "target_platform"), "linux-64"),
}


def holds(condition: str) -> bool:
    """What cannot be decided is taken not to hold."""
    try:
        return bool(_value(ast.parse(condition.strip(), mode="eval").body))
    except (SyntaxError, KeyError, ValueError, RecursionError):
        return False


def _value(node: ast.expr) -> object:
    match node:
        case ast.Name(name):
            return _VALUES[name]
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.Not(), operand):
            return not _value(operand)
        case ast.BoolOp(ast.And(), operands):
            return all(map(_value, operands))
        case ast.BoolOp(ast.Or(), operands):
            return any(map(_value, operands))
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
            return (_value(left) == _value(right)) == isinstance(operator, ast.Eq)
    raise ValueError(node)
