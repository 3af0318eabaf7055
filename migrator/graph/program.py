"""Turn a part of a graph into a `Program`, which the prover can run.

A graph says nothing of when a node is computed. A program computes it in the outermost branch that
is sure to need it. So a value is computed once where that can be done, and never for an input that
the original code kept away from it.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from migrator.graph import nodes
from migrator.graph.model import Callee, Graph
from migrator.graph.nodes import MEMORY, Node, Token, in_order, loop_variables
from migrator.graph.risks import other_risks
from migrator.graph.values import Value
from migrator.prover import ir
from migrator.prover.ir import NOWHERE, Expr, Fate, Place, Stmt, Undecidable

MAX_TERMS = 50_000
MAX_CALL_DEPTH = 12
MAX_CALLS = 200
"""Each call is inlined, so functions that call others twice would grow exponentially."""
_LONGEST_EXPRESSION = 32
_NOTHING = ir.Const("bool", 0)
_ENDS = nodes.UNKNOWN - {"carried"}


@dataclass
class _Spent:
    """What one program has used up, in all the functions that it inlines."""

    slots: int = 0
    calls: int = 0
    depth: int = 0


def expression(
    result: Node,
    inputs: Mapping[Node, Expr],
    place: Place,
    *,
    checks: Sequence[Node] = (),
    given: Sequence[Node] = (),
) -> Expr:
    """Return a node as a function of some others. Raises Undecidable if that is too large.

    `inputs` says what stands for each of those others. The `checks` are computed only because they
    may fail. An input for which one of the tests in `given` fails is skipped.
    """
    writer = _Writer([*given, *checks, result], inputs, _Spent(), place)
    body: list[Stmt] = []
    try:
        for test in given:
            body.append(ir.If(writer.computed(test, body), (), (skip(test.place),), test.place))
        body += [*writer.checked(checks), *writer.returning(result, place)]
    except RecursionError as error:
        raise Undecidable("code that is nested too deeply", place) from error
    return ir.Call(_held_as(result.dtype), tuple(body))


def skip(place: Place) -> ir.Fault:
    return ir.Fault("an input that does not get here", place, Fate.SKIPPED)


def only_where(test: Expr, made: ir.Program) -> ir.Program:
    """Return a program that skips the inputs which fail a test."""
    place = made.place
    body = (ir.If(test, (), (skip(place),), place), ir.Exit("return", made.result, place))
    return replace(made, result=ir.Call(made.result.dtype, body))


def constant(node: Node, place: Place) -> Expr:
    return ir.Const(node.dtype, node.value) if node.op == "const" else expression(node, {}, place)


def whole(graph: Graph, inputs: Mapping[Node, Expr]) -> Expr:
    """Return a function's result. An input that meets an effect on the way gets no result."""
    try:
        return _function(graph, graph.results[0], inputs, _Spent())
    except RecursionError as error:
        raise Undecidable("code that is nested too deeply", graph.place) from error


def _function(graph: Graph, result: Node, inputs: Mapping[Node, Expr], spent: _Spent) -> Expr:
    checks = [] if result is graph.memory else [graph.memory, other_risks(graph)]
    writer = _Writer([*checks, result], {**inputs, graph.start: _NOTHING}, spent, graph.place)
    *writer.early_returns, last = graph.returns or [graph.place]
    return ir.Call(
        _held_as(result.dtype), (*writer.checked(checks), *writer.returning(result, last))
    )


class _Writer:
    """Writes the statements for one function. Sets of nodes are integers, with a bit for each."""

    def __init__(
        self, roots: list[Node], inputs: Mapping[Node, Expr], spent: _Spent, place: Place
    ) -> None:
        self.order = in_order(roots, inputs, ends=_ENDS)
        self.spent, self.place = spent, place
        self.early_returns: list[Place] = []
        self.bit = {node: 1 << number for number, node in enumerate(self.order)}
        self.exprs: dict[Node, Expr] = dict(inputs)
        self.done = sum(self.bit.get(node, 0) for node in inputs)
        """The nodes that have been computed on every way to the present statement."""
        self.uses = Counter(roots)
        self.needs: dict[Node, int] = {}
        """For each node, those that are computed whenever it is."""
        self.loops: dict[Token, list[Node]] = defaultdict(list)
        for node in self.order:
            is_end = node in inputs or node.op in _ENDS
            self.needs[node] = self.bit[node] | (0 if is_end else self._needed_by(node))
            self.uses.update(() if is_end else node.args)
            if node.op == "after" and not is_end:
                self.loops[node.args[1].value.loop].append(node)

    def _needed_by(self, node: Node) -> int:
        if node.op == "select":
            test, then, otherwise = (self.needs[arg] for arg in node.args)
            return test | (then & otherwise)
        if node.op == "after":
            args = [carried.args[0] for carried, _ in loop_variables(node)]
        elif node.op in ("assert", "check"):
            args = list(node.args[:2])
        elif node.op in nodes.EFFECTS and not _is_followed(node):
            args = [node.args[0]]
        else:
            args = [] if node.op == "carried" else list(node.args)
        needed = 0
        for arg in args:
            needed |= self.needs.get(arg, 0)
        return needed

    def checked(self, checks: Sequence[Node]) -> list[Stmt]:
        body: list[Stmt] = []
        done = self.done
        for check in checks:
            self._run(check, body)
        self.done = done
        return [ir.Check(tuple(body))] if body else []

    def _run(self, node: Node, out: list[Stmt]) -> None:
        """Compute a node here, whether or not anything reads it."""
        expr = self.computed(node, out)
        if isinstance(expr, ir.Op | ir.Call):
            assignment, self.exprs[node] = self._named(expr)
            out.append(assignment)

    def computed(self, node: Node, out: list[Stmt]) -> Expr:
        """Add what computes a node to some statements, and return the expression for it."""
        self._compute(self.needs[node], out)
        return self.exprs[node]

    def _compute(self, wanted: int, out: list[Stmt]) -> None:
        while missing := wanted & ~self.done:
            node = self.order[(missing & -missing).bit_length() - 1]
            if node.op == "after":
                self._loop(node, out)
                continue
            expr = self._expression(node, out)
            if isinstance(expr, ir.Op | ir.Call) and (
                self.uses[node] > 1 or expr.size > _LONGEST_EXPRESSION or node.dtype == MEMORY
            ):
                assignment, expr = self._named(expr)
                out.append(assignment)
            self.exprs[node] = expr
            self.done |= self.bit[node]

    def _named(self, expr: Expr) -> tuple[ir.Assign, ir.Var]:
        slot = self.spent.slots = self.spent.slots + 1
        if slot > MAX_TERMS or expr.size > MAX_TERMS:
            raise Undecidable(f"code of more than {MAX_TERMS:,} terms", self.place)
        return ir.Assign(slot, expr, declares=True), ir.Var(expr.dtype, slot)

    def returning(self, node: Node, place: Place = NOWHERE) -> tuple[Stmt, ...]:
        """Return statements that end by giving a node's value. A chain of choices stays flat."""
        out: list[Stmt] = []
        done, is_early = self.done, place in self.early_returns
        while node.op == "select" and not self.done & self.bit[node]:
            self._compute(self.needs[node] & ~self.bit[node], out)
            test, then, otherwise = node.args
            places = [arm if arm.line and not is_early else place for arm in node.arms]
            taken = self.returning(then, places[0])
            out.append(ir.If(self.exprs[test], taken, (), self._place_of(node)))
            node, place = otherwise, places[1]
            is_early = place in self.early_returns
        value = self.computed(node, out)
        out.append(ir.Exit("return", value, place, is_early and node.op != "call"))
        self.done = done
        return tuple(out)

    def _place_of(self, node: Node) -> Place:
        return node.place if node.place.line else self.place

    def _expression(self, node: Node, out: list[Stmt]) -> Expr:
        dtype, place = _held_as(node.dtype), self._place_of(node)
        match node.op:
            case "const":
                return ir.Const(dtype, node.value)
            case "undefined":
                return ir.Const(dtype, 0)
            case "select":
                return ir.Call(dtype, self.returning(node))
            case "call":
                return self._call(node, node.args, out)
            case "invoke" if _is_followed(node):
                return self._call(node, node.args[1:], out)
            case "assert":
                failure = ir.Fault("a failed assertion", place)
                out.append(ir.If(self.exprs[node.args[1]], (), (failure,), place))
                return _NOTHING
            case "check":
                self._run(node.args[1], out)
                return _NOTHING
        if node.op in nodes.EFFECTS or node.op in nodes.UNKNOWN:
            fate = Fate.RAISES if node.op == "raise" else Fate.OPEN
            out.append(ir.Fault(reason_for(node), place, fate))
            return ir.Const(dtype, 0)
        return ir.Op(dtype, node.op, tuple(self.exprs[arg] for arg in node.args), place)

    def _call(self, node: Node, args: Sequence[Node], out: list[Stmt]) -> Expr:
        callee: Callee = node.value
        spent, dtype = self.spent, _held_as(node.dtype)
        spent.calls = spent.calls + 1 if spent.depth else 0
        if spent.depth >= MAX_CALL_DEPTH or spent.calls > MAX_CALLS:
            why = f"a call that makes more than {MAX_CALLS} others"
            if spent.depth >= MAX_CALL_DEPTH:
                why = f"calls nested more than {MAX_CALL_DEPTH} deep"
            out.append(ir.Fault(why, self._place_of(node)))
            return ir.Const(dtype, 0)

        graph = callee.graph
        inputs: dict[Node, Expr] = {}
        for name, arg in zip(callee.names, args, strict=False):
            inside = graph.inputs.get(name)
            if isinstance(inside, Value) and inside.expr.dtype == arg.dtype:
                assignment, inputs[inside.expr] = self._named(self.exprs[arg])
                out.append(assignment)
        result = graph.memory if node.op == "invoke" else graph.results[callee.part]
        spent.depth += 1
        inlined = _function(graph, result, inputs, spent)
        spent.depth -= 1
        return inlined

    def _loop(self, first: Node, out: list[Stmt]) -> None:
        """Run a loop once for all that is wanted of it."""
        afters = self.loops[first.args[1].value.loop]
        nexts = dict(pair for after in afters for pair in loop_variables(after))
        variables = {}
        for carried in nexts:
            assignment, variables[carried] = self._named(self.computed(carried.args[0], out))
            out.append(assignment)
        self.exprs |= variables
        self.done |= sum(self.bit[carried] for carried in nexts)
        done, place = self.done, self._place_of(first)

        body: list[Stmt] = []
        body.append(ir.If(self.computed(first.args[0], body), (), (ir.Exit("break"),), place))
        updates = []
        for carried, following in nexts.items():
            assignment, value = self._named(self.computed(following, body))
            body.append(assignment)
            updates.append(ir.Assign(variables[carried].slot, value))
        out.append(ir.Loop((*body, *updates), place))
        self.exprs |= {after: variables[after.args[1]] for after in afters}
        self.done = done | sum(self.bit[after] for after in afters)


def _held_as(dtype: str) -> str:
    """What has no value in a program, as memory has none, is held as a Bool."""
    return "bool" if dtype in (MEMORY, nodes.OBJECT, nodes.LIST) else dtype


def _is_followed(effect: Node) -> bool:
    return effect.op == "invoke" and effect.value.part >= 0


def reason_for(node: Node) -> str:
    """Say, for a report, what the prover cannot follow at a node."""
    if node.op == "opaque" and node.value.name == "call" and node.args[1].op == "name":
        return reason_for(node.args[1])
    if node.op == "result":
        return reason_for(node.args[0])
    if isinstance(node.value, nodes.Unmodelled):
        return node.value.reason
    if isinstance(node.value, Callee):
        return f"a call to `{node.value.function.name}`"
    if isinstance(node.value, Token):
        return f"the name `{node.value.name}`" if node.op == "argument" else "a new object"
    return f"a `{node.op}`"
