"""Follow the statements of a function on a block of one element.

A loop over data runs once, and a container is one cell. Branches join in conditionals, so that
every value is an expression of the data. Of a branch on anything else, the side that does the
work is taken.
"""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from tree_sitter import Node

from migrator.catalog.machines import Machine
from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import child, field_text, parts, statements, walk
from migrator.mojo.types.infer import Index
from migrator.prover import ir, tabulate
from migrator.prover.ir import FLOATS, Assign, Call, Exit, Expr, Fault, Op
from migrator.targets.blocks.graph import ALWAYS, Given, Graph
from migrator.targets.lowering import operators
from migrator.targets.lowering import values as v
from migrator.targets.lowering.expressions import Frame
from migrator.targets.lowering.statements import Lowering
from migrator.targets.lowering.values import Kind, Thing, Unsupported, Value
from migrator.targets.slicing import flow
from migrator.targets.slicing.effects import assigned_in

_LEAVING = ("return_statement", "raise_statement", "continue_statement", "break_statement")


class State(NamedTuple):
    when: Expr
    names: dict[Node, Thing]
    cells: dict[str, Thing]
    result: Thing | None = None


@dataclass
class Traced(Frame):
    holders: dict[Node, str] = field(default_factory=dict)
    """For a variable that is no number, the cell that it is or that it points into."""
    returns: list[State] = field(default_factory=list)
    turns: list[list[State]] = field(default_factory=list)
    """For each loop around, the ways by which its turn ended early."""


class Flows(Lowering):
    def __init__(self, index: Index, machine: Machine) -> None:
        super().__init__(index)
        self.machine, self.graph = machine, Graph()
        self.when: Expr = ALWAYS
        self.cells: dict[str, Thing] = {}
        self._loops = 0

    @abstractmethod
    def store(
        self, frame: Traced, place: Node, value: Node | None, thing: Thing | None
    ) -> None: ...

    @abstractmethod
    def effect(self, frame: Traced, call: Node) -> None: ...

    @abstractmethod
    def loaded(self, frame: Traced, place: Node) -> Thing: ...

    def quietly(self, frame: Frame, node: Node | None) -> Thing | None:
        with suppress(Unsupported):
            return node and self.lower(frame, node)
        return None

    def named(self, value: Value) -> Value:
        slot, made = self.variable(value.kind._replace(vector=False))
        self.graph.given[slot] = Given(value.expr, self.when)
        return made

    def follow(self, frame: Traced, block: Node) -> bool:
        """Whether its end is reached."""
        for node in statements(block):
            self._budget = v.MAX_TERMS
            if not self._followed(frame, node):
                return False
        return True

    def _followed(self, frame: Traced, node: Node) -> bool:
        kind = node.type
        if kind == "if_statement":
            return self._choice(
                frame, [node, *(e for e in parts(node) if e.type.endswith("_clause"))]
            )
        if kind in _LEAVING:
            value = next(iter(parts(node)), None) if kind == "return_statement" else None
            state = self.state(frame)._replace(result=self.quietly(frame, value))
            exits = {"return_statement": [frame.returns], "raise_statement": []}.get(
                kind, frame.turns
            )
            for each in exits[-1:]:
                each.append(state._replace(cells=dict(self.cells)))
            return False
        if kind in ("for_statement", "while_statement"):
            self._loop(frame, node)
        elif kind in ("with_statement", "try_statement"):
            return self.follow(frame, child(node, "body"))
        elif (
            kind == "function_definition"
        ):  # A closure for `vectorize` or the like is a loop's body.
            self._turn(frame, node)
        elif kind == "expression_statement" and parts(node)[0].type == "call":
            self.effect(frame, parts(node)[0])
        elif kind.endswith(("assignment", "_declaration")):
            self._assigned(frame, node)
        return True

    def _assigned(self, frame: Traced, node: Node) -> None:
        left, right, thing = child(node, "left"), node.child_by_field_name("right"), None
        with suppress(Unsupported):
            if node.type == "augmented_assignment" and right:
                sign, given = field_text(node, "operator")[:-1], self.lower(frame, right)
                thing = operators.binary(sign, self.lower(frame, left), given, frame.place(node))
            elif (
                right
                and node.child_by_field_name("type")
                and self.quietly(frame, child(node, "type"))
            ):
                thing = self.constant(frame, node)
            elif right:
                thing = self.lower(frame, right)
        if left.type in ("identifier", "attribute", "subscript"):
            if node.type == "constant_declaration" and thing:
                frame.names[left] = thing
            else:
                self.store(frame, left, right, thing)
            return
        names = list(pattern_names(left))
        items = thing.items if isinstance(thing, v.Table) and not thing.filled_by else ()
        for at, name in enumerate(names):
            self.store(frame, name, None, items[at] if len(items) == len(names) else None)

    def state(self, frame: Traced) -> State:
        return State(self.when, dict(frame.names), dict(self.cells))

    def resume(self, frame: Traced, states: list[State]) -> Thing | None:
        """Go on from wherever these ways meet. Gives their result."""
        joined, *others = states[::-1]
        for each in others:
            self.when = ALWAYS
            when = self.named(
                Value(Op("bool", "if", (each.when, ALWAYS, joined.when), ir.NOWHERE), v.BOOL)
            )
            self.when = when.expr
            names = {
                key: self._either(each.when, each.names.get(key), thing)
                for key, thing in (each.names | joined.names).items()
            }
            cells = {
                key: self._either(each.when, each.cells.get(key), thing)
                for key, thing in (each.cells | joined.cells).items()
            }
            result = (
                self._either(each.when, each.result, joined.result)
                if joined.result
                else each.result
            )
            joined = State(when.expr, names, cells, result)
        self.when, self.cells = joined.when, joined.cells
        frame.names.clear()
        frame.names.update(joined.names)
        return joined.result

    def _either(self, when: Expr, then: Thing | None, otherwise: Thing) -> Thing:
        if then is None or then is otherwise:
            return otherwise
        if isinstance(then, v.Table) and isinstance(otherwise, v.Table):
            pairs = zip(then.items, otherwise.items, strict=False)
            return v.Table(tuple(self._either(when, *each) for each in pairs))
        with suppress(Unsupported):
            chosen = operators.choose(Value(when, v.BOOL), then, otherwise, ir.NOWHERE)
            return self.named(chosen) if isinstance(chosen, Value) else chosen
        return self.variable(Kind("unknown"))[1]

    def test(self, frame: Traced, node: Node) -> Value | None:
        """A condition, less its parts that are not known. None if no part is."""
        if node.type == "parenthesized_expression":
            return self.test(frame, parts(node)[0])
        if node.type == "boolean_operator":
            left, right = (self.test(frame, child(node, side)) for side in ("left", "right"))
            word, place = field_text(node, "operator"), frame.place(node)
            return operators.logical(word, left, right, place) if left and right else left or right
        with suppress(Unsupported):
            found = self.condition(frame, node)
            return found if self.graph.is_known(found.expr) else None
        return None

    def _choice(self, frame: Traced, clauses: list[Node]) -> bool:
        if not clauses or clauses[0].type == "else_clause":
            return not clauses or self.follow(frame, child(clauses[0], "body"))
        body, test = child(clauses[0], "body"), self.test(frame, child(clauses[0], "condition"))
        if test is None:
            is_exit = (
                len(own := statements(body)) < 3
                and bool(own)
                and own[-1].type in _LEAVING
                and not any(
                    each.type == "return_statement" and parts(each) and clauses[1:] for each in own
                )
            )
            return self._choice(frame, clauses[1:]) if is_exit else self.follow(frame, body)
        start, holds, ends = self.state(frame), self.named(test).expr, []
        for is_then in (True, False):
            self.resume(frame, [start._replace(when=ALWAYS, cells=dict(start.cells))])
            taken = holds if is_then else Op("bool", "not", (holds,), ir.NOWHERE)
            both = Op("bool", "if", (start.when, taken, ir.Const("bool", 0)), ir.NOWHERE)
            self.when = self.named(Value(both, v.BOOL)).expr
            if self.follow(frame, body) if is_then else self._choice(frame, clauses[1:]):
                ends.append(self.state(frame))
        if ends:
            self.resume(frame, ends)
        return bool(ends)

    def _loop(self, frame: Traced, node: Node) -> None:
        symbols = (self.index.entity_of(frame.module, each) for each in assigned_in(node))
        names = [each.identifier for each in symbols if isinstance(each, Symbol)]
        carried = {e: thing for e in names if isinstance(thing := frame.names.get(e), Value)}
        if self._computes(frame, node, carried):
            return
        starts = {name: self.named(value) for name, value in carried.items()}
        frame.names.update(starts)
        if node.type == "for_statement" and field_text(child(node, "right"), "function") != "range":
            for name in pattern_names(child(node, "left")):
                with suppress(Unsupported):
                    frame.names[name] = self.loaded(frame, child(node, "right"))
        self._turn(frame, node)
        for name, start in starts.items():
            end = frame.names.get(name)  # A value that cannot be followed leaves no name.
            if (
                isinstance(end, Value)
                and end.kind.dtype in FLOATS
                and self._keeps_extreme(start, end)
            ):
                frame.names[name] = self.reduction(end)
            elif end != start:  # One turn says nothing of a sum or a count.
                frame.names[name] = self.variable(start.kind)[1]

    def _turn(self, frame: Traced, node: Node) -> None:
        frame.turns.append([])
        start, returns = self.state(frame), len(frame.returns)
        self._loops += 1
        ends = [self.state(frame)] if self.follow(frame, child(node, "body")) else []
        self._loops -= 1
        if node.type == "function_definition":
            ends, frame.returns[returns:] = [*frame.returns[returns:], *ends], []
        self.resume(frame, [*frame.turns.pop(), *ends] or [start])

    def reduction(self, value: Value) -> Value:
        made = self.named(value)
        self.graph.reductions[flow.slot_of(made)] = self._loops
        return made

    def _keeps_extreme(self, start: Value, end: Value) -> bool:
        """Whether a turn keeps a variable that is far out, and can change any other."""
        graph, slot = self.graph, flow.slot_of(start)
        data = (graph.sources(end.expr) | graph.reduced(end.expr)) & graph.data.keys()

        def results(first: float) -> list[float]:
            program = graph.program(end.expr, ALWAYS, min(data), {slot: first})
            run = program and tabulate.run_on(program, self.machine, np.array([-3, 3]))
            return run.value.lo.tolist() if run and run.certain.all() else []

        return bool(data) and any(results(e) == [e, e] != results(-e) for e in (1024.0, -1024.0))

    def _computes(self, frame: Traced, node: Node, carried: dict[Node, Value]) -> bool:
        """Run a loop that touches no data as it stands. Gives whether it is one."""
        inner = {name: self.variable(each.kind)[1] for name, each in carried.items()}
        if any(each.type == "return_statement" for each in walk(node)):
            return False
        block = self.sequence(
            Frame(frame.module, {**frame.names, **inner}, depth=frame.depth), [node]
        )
        entry = tuple(
            Assign(flow.slot_of(inner[name]), e.expr, True) for name, e in carried.items()
        )
        calls = {
            name: Value(Call(e.kind.dtype, (*entry, *block, Exit("return", e.expr))), e.kind)
            for name, e in inner.items()
        }
        is_whole = not any(isinstance(each, Fault) for each in flow.steps_in(block))
        if not (calls and is_whole and all(self.graph.is_known(e.expr) for e in calls.values())):
            return False
        frame.names.update({name: self.named(each) for name, each in calls.items()})
        return True
