"""Tell which bits of a wide input a decoder looks at."""

from migrator.prover import ir
from migrator.prover.ir import Program


def bits_used(program: Program) -> int:
    """A mask of the input's bits that can affect the result."""
    assignments = [node for node in ir.nodes(program.result) if isinstance(node, ir.Assign)]
    changing = {assignment.slot for assignment in assignments if not assignment.declares}
    wanted: dict[int, int] = {}
    pending: list[tuple[ir.Expr | ir.Stmt, int]] = [(program.result, -1)]
    waiting: list[ir.Assign] = []
    while pending or waiting:
        if not pending:
            # A slot is declared before its readers, so the latest has all of its demand by now.
            waiting.sort(key=lambda assignment: assignment.slot)
            latest = waiting.pop()
            pending.append((latest.value, wanted.get(latest.slot, -1)))
        node, mask = pending.pop()
        if isinstance(node, ir.Var):
            wanted[node.slot] = wanted.get(node.slot, 0) | mask
        elif isinstance(node, ir.Assign) and node.slot not in changing:
            waiting.append(node)
        else:
            pending += [
                (part, _demand(node, mask, at)) for at, part in enumerate(ir.children(node))
            ]
    return wanted.get(0, 0) & (1 << ir.width(program.input)) - 1


def _demand(node: ir.Expr | ir.Stmt, mask: int, at: int) -> int:
    """The bits of an operand that the wanted bits of an integer operation depend on."""
    if not isinstance(node, ir.Op) or not all(
        ir.is_integer(each.dtype) for each in (node, *node.args)
    ):
        return -1
    size = ir.width(node.dtype)
    mask &= (1 << size) - 1
    other = node.args[1 - at] if len(node.args) == 2 else None
    if node.name in ("cast", "bitcast"):
        return mask if mask >> ir.width(node.args[0].dtype) == 0 else -1
    if isinstance(other, ir.Const) and node.name == "and":
        return mask & other.bits
    if isinstance(other, ir.Const) and at == 0 and other.bits < size:
        if node.name == "lshift":
            return mask >> other.bits
        if node.name == "rshift" and (mask << other.bits) >> size == 0:
            return mask << other.bits
    return -1
