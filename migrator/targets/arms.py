"""Find the statements that a function runs in one of its modes alone."""

from typing import NamedTuple

import numpy as np
from tree_sitter import Node

from migrator.graph import program
from migrator.graph.builder.graphs import graph_of
from migrator.graph.nodes import in_order, is_fixed
from migrator.graph.values import Value
from migrator.mojo.syntax.nodes import (
    child,
    code_only,
    encoded,
    parts,
    statements,
    word_list,
    words,
)
from migrator.mojo.types.infer import Index
from migrator.prover import tabulate
from migrator.prover.ir import NOWHERE, Program
from migrator.targets.lowering import graph_at
from migrator.targets.model import Codec

_LEAVING = ("return_statement", "raise_statement")


class Arm(NamedTuple):
    statements: list[Node]
    spare: list[Node]
    """The declarations before it that nothing else needs."""
    names: tuple[str, ...] = ()
    """The words of the code that stays before it."""
    condition: tuple[str, ...] = ()
    """For an arm that is yet to be made, ahead of those statements: the lines that open it."""


def arm_of(index: Index, codec: Codec) -> Arm | None:
    """None unless the settings do nothing, in this mode, but choose those statements."""
    body = statements(codec.function.body)
    settings = {each.partition("=")[0].encode(errors="replace") for each in codec.fixed}

    def mentions(nodes: list[Node], names: set[bytes]) -> bool:
        return any(names & words(code_only(each.text or b"")) for each in nodes)

    owner = codec.function.owner
    shared = [e for e in codec.settings if owner and e[0] in (p.name for p in owner.parameters)]
    if shared:
        test = " and ".join(f"Self.{name} == {spelling}" for name, _, spelling in shared)
        is_new = all(mojo.has("def") for mojo in codec.machine.mojo.allowed)
        opening = (f"comptime if {test}:",) if is_new else ("@parameter", f"if {test}:")
        return Arm(body, [], condition=opening) if len(shared) == len(codec.fixed) else None
    # A setting in a type changes what every statement means.
    types = [formal.annotation for formal in codec.function.formals] + [codec.function.result]
    if mentions([written for written in types if written], settings):
        return None

    at = next((at for at, each in enumerate(body) if mentions([each], settings)), None)
    if at is None:
        return Arm(body, [])
    own = _taken(index, codec, body[at], body[at + 1 :]) if body[at].type == "if_statement" else []
    if not own or mentions(own, settings):
        return None
    if own[-1].type not in _LEAVING and mentions(body[at + 1 :], settings):
        return None
    spare: list[Node] = []
    for each in body[:at][::-1]:
        name = each.child_by_field_name("left") if each.type == "variable_declaration" else None
        if name and name.type == "identifier":
            gone = [*own, *spare, each]
            uses = (_count(node, name) for node in gone)
            spare += [each] * (sum(uses) == _count(codec.function.body, name))
    earlier = (words(code_only(each.text or b"")) for each in body[:at] if each not in spare)
    return Arm(own, spare, tuple(w.decode(errors="replace") for each in earlier for w in each))


def _count(code: Node, name: Node) -> int:
    return word_list(code_only(code.text or b"")).count(encoded(name))


def _holds(index: Index, codec: Codec, condition: Node) -> bool | None:
    """Return the truth of a condition at a codec's settings, if they alone decide it."""
    test = graph_at(index, codec.function, codec.settings).tests.get(condition.id)
    if test is None or not is_fixed(test):
        return None
    made = Program("uint8", program.constant(test, NOWHERE), NOWHERE)
    run = tabulate.run_on(made, codec.machine, np.zeros(1))
    return bool(run.value.lo[0]) if run.certain[0] else None


def _reads_value(index: Index, codec: Codec, condition: Node) -> bool:
    graph = graph_of(index, codec.function)
    test, value = graph.tests.get(condition.id), graph.inputs.get(codec.inputs[0].name)
    return test is None or not isinstance(value, Value) or value.expr in in_order([test])


def _taken(index: Index, codec: Codec, choice: Node, rest: list[Node]) -> list[Node]:
    clauses = [choice, *(each for each in parts(choice) if each.type.endswith("_clause"))]
    for clause in clauses:
        if clause.type != "else_clause":
            holds = _holds(index, codec, child(clause, "condition"))
            if holds is None:
                return []
            if not holds and _reads_value(index, codec, child(clause, "condition")):
                return []  # In another mode, some inputs come this way too.
            if not holds:
                continue
        return statements(child(clause, "body"))
    do_leave = all(statements(child(each, "body"))[-1].type in _LEAVING for each in clauses)
    return rest if do_leave else []
