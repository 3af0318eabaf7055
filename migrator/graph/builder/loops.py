"""Build loops.

    var size = 1                     %1 = carried (size) 1 : int64
    while size < n:                  %2 = lt %1, n : bool
        size *= 2                    %3 = mul %1, 2 : int64
    return size                      %4 = after %2, %1, %3 : int64

The body is built once, on variables that stand for the start of any turn. An `after` lists the
test, and each variable that its own needs, with that variable's value for the next turn.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress

from tree_sitter import Node as Syntax

from migrator.catalog import stdlib
from migrator.graph import memory, nodes
from migrator.graph import values as v
from migrator.graph.builder.state import RETURNED, STOPPED, Exit, Flow, State
from migrator.graph.builder.statements import Statements
from migrator.graph.builder.unmodelled import Operand
from migrator.graph.library import builtins, operators
from migrator.graph.library.modelled import require
from migrator.graph.nodes import FALSE, TRUE, Node, Token, make, negation
from migrator.graph.values import INT, Kind, Literal, Thing, Unsupported, Value
from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import child, field_text, parts, text
from migrator.mojo.types import results
from migrator.prover.ir import Place, width

_COUNTER = "counter"
_FLAGS = (STOPPED, RETURNED)
_Steps = tuple[Callable[[], Node], Callable[[], None]]
"""What builds a turn's test, and what names its item."""


class _Turn:
    """The variables of one loop."""

    def __init__(self, depth: int, place: Place) -> None:
        self.token, self.place = Token(f"loop {depth}"), place
        self.carried: dict[Token, Node] = {}
        self.nexts: dict[Node, Node] = {}
        self.test = TRUE

    def carry(self, name: str, start: Node) -> Node:
        token = Token(name, self.token)
        self.carried[token] = make("carried", start.dtype, start, value=token, place=self.place)
        return self.carried[token]

    def after(self, variable: Node) -> Node:
        if self.nexts[variable] is variable:
            return variable.args[0]
        needed, pending = {variable}, [self.test, self.nexts[variable]]
        while pending:
            more = {self.carried[t] for t in pending.pop().free if t.loop is self.token} - needed
            needed |= more
            pending += [self.nexts[other] for other in more]
        others = sorted(needed - {variable}, key=lambda other: other.value.name)
        pairs = (node for other in (variable, *others) for node in (other, self.nexts[other]))
        return make("after", variable.dtype, self.test, *pairs, place=self.place)


class Loops(Statements):
    def loop(self, statement: Syntax) -> Flow:
        turn = _Turn(len(self.loops) + 1, self.place(statement))
        start = self._repetition if statement.type == "while_statement" else self._iteration
        header, begin = start(statement, turn)
        before, when, loops = self.state, self.when, self.loops
        starts = self._carry_variables(statement, turn)
        first = self.state.copy()
        self.loops = (*loops, turn.token)

        turn.test, exits = header(), []
        if self.state.memory is not first.memory or self.state.names != first.names:
            ended = self.state.copy()
            ended.names[STOPPED] = v.truth(True)
            exits.append(Exit(negation(turn.test), ended, statement, when))
        self.when += (turn.test,)
        begin()
        flow = self.block(child(statement, "body"))
        self.when = when
        end = self.met(flow._replace(exits=[*exits, *flow.exits]))
        self.loops = loops
        if exits:
            turn.test = TRUE
        for name in pattern_names(statement.child_by_field_name("left") or statement):
            end.names.pop(name, None)
        return self._finish(statement, turn, before, first, starts, end)

    def _carry_variables(self, statement: Syntax, turn: _Turn) -> dict[Hashable, Node]:
        """Start a turn. Return the node that stands for each variable that the loop changes."""
        before, starts = self.state, {}
        self.state = State(dict(before.names), turn.carry("memory", before.memory), before.risks)
        if not self.hopes:
            self.state.risks = turn.carry("risks", before.risks)
        changed = set(self.assigned_in(statement))
        for key, held in before.names.items():
            if key not in changed and (statement.id, key) not in self.facts.carried:
                continue
            if isinstance(held, v.Cell) or key in self.shared:
                continue
            held = self._as_one_node(held, turn.place)
            starts[key] = turn.carry(_name_of(key), self.node(held))
            self.state.names[key] = _holding(held, starts[key])
        self.state.names |= dict.fromkeys(_FLAGS, v.truth(False))
        return starts

    def _as_one_node(self, held: Thing, place: Place) -> Value | v.Stored:
        if isinstance(held, v.Table):
            with suppress(Unsupported):
                return builtins.stored(held, place)
        if isinstance(held, Value | v.Stored):
            return held
        return Value(self.node(held), v.OBJECT)

    def _finish(
        self,
        statement: Syntax,
        turn: _Turn,
        before: State,
        first: State,
        starts: dict[Hashable, Node],
        end: State,
    ) -> Flow:
        stopped, returned = (self.node(end.names.pop(flag)) for flag in _FLAGS)
        is_endless = turn.test is TRUE and stopped is returned
        ends: dict[Hashable, Value | v.Stored] = {}
        for key, held in end.names.items():
            if key in first.names and key not in starts and held != first.names[key]:
                self.facts.carried.add((statement.id, key))
            elif key in starts or (key not in first.names and not _is_static(held)):
                ends[key] = self._as_one_node(held, turn.place)
        for key, held in ends.items():
            following = self.node(held)
            if key not in starts:
                starts[key] = turn.carry(_name_of(key), nodes.undefined(following.dtype))
                if isinstance(key, str):
                    following = nodes.select(returned, following, starts[key], turn.place)
            if following.dtype != starts[key].dtype and isinstance(key, Syntax):
                self.facts.in_memory.add(key)
            turn.nexts[starts[key]] = following
        turn.nexts[first.memory] = end.memory
        if not self.hopes:
            turn.nexts[first.risks] = end.risks

        flags = {}
        for name, following in zip(_FLAGS, (stopped, returned), strict=True):
            flags[name] = turn.carry(name, FALSE)
            turn.nexts[flags[name]] = flags[name] if following is FALSE else following
        if stopped is not FALSE:
            turn.test = nodes.select(flags[STOPPED], FALSE, turn.test, turn.place)
        self.nexts |= turn.nexts

        self.state = State(dict(before.names), turn.after(first.memory), before.risks)
        if not self.hopes:
            self.state.risks = turn.after(first.risks)
        for key, held in ends.items():
            thing = self.state.names[key] = _holding(held, turn.after(starts[key]))
            if isinstance(thing, Value) and thing.expr.op == "after":
                self.note(thing, statement, _name_of(key))
        if statement.type == "while_statement":  # It may never end.
            ran = turn.carry("ran", FALSE)
            turn.nexts[ran] = TRUE
            self.risk(turn.after(ran))
        return self._beyond(
            statement, turn.after(flags[STOPPED]), turn.after(flags[RETURNED]), is_endless
        )

    def _beyond(self, statement: Syntax, stopped: Node, returned: Node, is_endless: bool) -> Flow:
        """Leave the function if a turn did, and else run the loop's `else` unless it was broken."""
        exits = []
        if returned is not FALSE or is_endless:
            left = self.state.copy()
            left.names |= dict.fromkeys(_FLAGS, v.truth(True))
            if is_endless:
                return Flow([], left, leaves=True)
            exits.append(Exit(returned, left, statement, self.when))
            for key in [key for key in left.names if isinstance(key, str) and key not in _FLAGS]:
                del self.state.names[key]
        clause = parts(statement)[-1]
        if clause.type != "else_clause":
            return Flow(exits, self.state)
        self.risk(nodes.name("else", reason="a loop with an `else`"))
        flow = self.branches(
            [(clause, lambda: negation(stopped), lambda: self.block(child(clause, "body")))]
        )
        return flow._replace(exits=[*exits, *flow.exits])

    def _repetition(self, statement: Syntax, turn: _Turn) -> _Steps:
        return lambda: self.condition(child(statement, "condition")), lambda: None

    def _iteration(self, statement: Syntax, turn: _Turn) -> _Steps:
        """Build what a `for` runs over."""
        source, target = child(statement, "right"), child(statement, "left")
        function = source.child_by_field_name("function") if source.type == "call" else None
        if function and standard_name(self.index.entity_of(self.module, function)) == "range":
            test, item = self._range(self.operands(source), source, turn)
            return lambda: test, lambda: self.assign(target, Operand(item, target), statement)

        holder, place = self.operand(source), turn.place
        counter = Value(turn.carry(_COUNTER, nodes.constant("int64", 0)), INT)
        turn.nexts[counter.expr] = self.node(operators.binary("+", counter, Literal(1), place))
        position, whole = Operand(counter, target), holder.thing
        kind = self.kind_of(results.iterated(self.type_of(source)))
        why = "a loop over anything but a range or a table"
        # An item is a reference, which shows only if the loop changes what it runs over.
        owner = self.index.entity_of(self.module, source) if source.type == "identifier" else None
        is_changed = isinstance(owner, Symbol) and owner.identifier in self.changed_in(statement)
        is_reference = is_changed or field_text(statement, "kind") == "ref"
        is_table = isinstance(whole, v.Table) and not is_reference
        is_list = self.hopes or self.type_of(source).name in stdlib.SEQUENCES

        def header() -> Node:
            if isinstance(whole, v.Table) and is_table:
                return operators.compare("<", counter, Literal(len(whole.items)), place).expr
            step = self.applied if is_list else self.opaque
            return step("in", why, [holder, position], source, kind=v.BOOL).expr

        def begin() -> None:
            item: Thing | None = None
            with suppress(Unsupported):
                item = builtins.subscript(whole, [("", counter)], place) if is_table else None
            item = item or self.load(
                memory.ELEMENT, kind, [self.lent(holder), counter.expr], target
            )
            if isinstance(item, Value):
                self.note(item, target)
            if is_reference and target.type == "identifier":
                self.refer(target, Operand(item, source), is_item=True)
            else:
                self.assign(target, Operand(item, target), statement)

        return header, begin

    def _range(self, given: list[Operand], source: Syntax, turn: _Turn) -> tuple[Node, Thing]:
        """Return the test and the item of a loop over a range."""
        bounds = [Operand(Literal(0), source)] if len(given) < 2 else []
        bounds = [*bounds, *given, Operand(Literal(1), source), Operand(Literal(1), source)][:3]
        try:
            if any(operand.keyword for operand in given):
                raise Unsupported("a range with keywords")
            require(f"range({', '.join('_' * len(given))})", *(thing for thing, _, _ in given))
            start, stop, step = _modelled_range(
                [bound.thing for bound in bounds], len(given), turn.place
            )
        except Unsupported as why:
            start, stop, step = (self.coerce("pass", bound, INT) for bound in bounds)
            counter = Value(turn.carry(_COUNTER, self.node(start)), INT)
            turn.nexts[counter.expr] = make("add", "int64", counter.expr, self.node(step))
            operands = [Operand(thing, source) for thing in (counter, stop, step)]
            what = nodes.Unmodelled("range", str(why))
            test = make(
                "apply",
                "bool",
                *(self.node(o.thing) for o in operands),
                value=what,
                place=turn.place,
            )
            return test, counter

        assert isinstance(start, Value) and isinstance(step, Literal)
        counter = Value(turn.carry(_COUNTER, start.expr), start.kind)
        turn.nexts[counter.expr] = self.node(operators.binary("+", counter, step, turn.place))
        test = operators.compare("<" if step.number > 0 else ">", counter, stop, turn.place).expr
        if counter.kind == INT or self.hopes:
            return test, counter
        what = nodes.Unmodelled("item", "a loop's variable whose type depends on the compiler")
        return test, Value(make("apply", nodes.OBJECT, counter.expr, value=what), v.OBJECT)


def _modelled_range(bounds: list[Thing], given: int, place: Place) -> tuple[Thing, Thing, Thing]:
    start, stop, step = bounds
    if not isinstance(step, Literal) or step.number == 0:
        raise Unsupported("a range whose step is not a literal")
    kind = v.materialize(stop, place).kind
    ends = [v.coerce(end, kind, place) for end in (start, stop)]
    if given == 2 and not kind.builtin:  # Mojo 0.26.1 takes the length as an Int.
        top = min(2 ** (width(kind.dtype) - kind.dtype.startswith("int")), 2**63) - 1
        ends = [v.bounded(end, 0, top, place) for end in ends]
    return ends[0], ends[1], step


def _name_of(key: Hashable) -> str:
    return text(key) if isinstance(key, Syntax) else str(key)


def _is_static(held: Thing) -> bool:
    """Return whether something that a turn has named is no variable, as a constant is not."""
    if isinstance(held, Value):
        return held.expr.op == "closure"
    return not isinstance(held, v.Table | v.Stored)


def _holding(held: Value | v.Stored, node: Node) -> Thing:
    if isinstance(held, v.Stored):
        return held._replace(table=node)
    return Value(node, held.kind if held.kind.dtype == node.dtype else Kind(node.dtype), held.at)
