"""Build statements and branches. This is the one walk over the statements of a function.

    if x < 0:
        return 0                     %1 = lt x, 0 : bool
    var y = x * 2                    %2 = mul x, 2 : int64
    return y                         %3 = select %1, 0, %2 : int64

A block gives a `Flow`: its early exits in order, and the state at its end. Where those ways meet
again, at the end of a function or of a loop's turn, each variable becomes a chain of `select`s.
"""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from tree_sitter import Node as Syntax

from migrator.graph import nodes
from migrator.graph import values as v
from migrator.graph.builder.assignments import Assignments
from migrator.graph.builder.state import RETURNED, STOPPED, Exit, Flow, State, result_key
from migrator.graph.builder.unmodelled import Operand
from migrator.graph.model import Binding
from migrator.graph.nodes import FALSE, TRUE, Node, make, negation
from migrator.graph.values import Kind, Thing, Value
from migrator.mojo.names.declarations import pattern_names
from migrator.mojo.names.scopes import standard_name
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, parts, statements, walk, within
from migrator.mojo.types.results import method_parts

_IDLE = ("pass_statement", "import_statement", "import_from_statement")
_ASSIGNING = ("assignment", "augmented_assignment", "named_expression")
Arm = tuple[Syntax, Callable[[], Node], Callable[[], Flow]]
"""A clause, what builds its test, and what builds its body."""


def is_compile_time(statement: Syntax) -> bool:
    """Return whether the compiler decides an `if` or an assertion, or unrolls a `for`."""
    marks = ("comptime", "decorator", "__comptime_assert")
    return statement.children[0].type in marks


def _root_of(place: Syntax) -> Syntax:
    """Return what a place is an element or a field of, however deep it lies."""
    while place.type in ("subscript", "attribute", "parenthesized_expression"):
        place = parts(place)[0]
    return place


class Statements(Assignments):
    gives: Thing | None = None
    named_result: Syntax | None = None

    @abstractmethod
    def loop(self, statement: Syntax) -> Flow: ...

    def block(self, block: Syntax) -> Flow:
        listed = statements(block)
        flow = self.sequence(listed)
        declared = [statement for statement in listed if statement.type.endswith("_declaration")]
        for name in (name for s in declared for name in pattern_names(child(s, "left"))):
            for state in (flow.end, *(way.state for way in flow.exits)):
                state.names.pop(name, None)
        return flow

    def sequence(self, listed: list[Syntax]) -> Flow:
        exits, when, leaves = list[Exit](), self.when, False
        for statement in listed:
            if statement.id in self.binding.left_out:
                continue
            if flow := self._statement(statement):
                exits += flow.exits
                self.state, leaves = flow.end, flow.leaves
                self.when += tuple(negation(way.test) for way in flow.exits)
                if leaves:
                    break
        self.when = when
        return Flow(exits, self.state, leaves)

    def _statement(self, statement: Syntax) -> Flow | None:
        """Return None if the next statement always follows."""
        match statement.type:
            case "variable_declaration":
                self.declaration(statement)
            case "assignment" if statement.child_by_field_name("type"):
                self.declaration(statement)
            case "assignment":
                self.assignment(statement)
            case "augmented_assignment":
                self.update(statement)
            case "constant_declaration":
                pass  # It is built where it is first named.
            case "expression_statement":
                self._expression_statement(parts(statement)[0])
            case "assert_statement":
                self._assert(parts(statement), statement, is_static=is_compile_time(statement))
            case "if_statement":
                return self._if(statement)
            case "for_statement" | "while_statement":
                return self.loop(statement)
            case "return_statement" | "raise_statement" | "break_statement" | "continue_statement":
                return self._leave(statement)
            case "function_definition":
                self._closure(statement)
            case "with_statement":
                return self._with(statement)
            case "try_statement":
                return self._try(statement)
            case "match_statement":
                return self._match(statement)
            case kind if kind not in _IDLE:
                self._unknown(statement, self.mentioned(statement), writes=True)
        return None

    def _unknown(self, syntax: Syntax, operands: list[Operand], *, writes: bool = False) -> Node:
        """Add an opaque effect, and return a test that may depend on it."""
        why = f"this {syntax.type.replace('_', ' ')}"
        return self.opaque(syntax.type, why, operands, syntax, kind=v.BOOL, writes=writes).expr

    def _expression_statement(self, syntax: Syntax) -> None:
        function = syntax.child_by_field_name("function") if syntax.type == "call" else None
        name = standard_name(self.type_of(function).entity) if function else ""
        if name == "debug_assert" and arguments(syntax):
            self._assert([value for _, value in arguments(syntax)], syntax, is_static=False)
        elif function and name == "constrained" and function.type == "subscript":
            self._assert([value for _, value in arguments(function)[:1]], syntax, is_static=True)
        else:
            self.lower(syntax)

    def _assert(self, given: list[Syntax], statement: Syntax, *, is_static: bool) -> None:
        with self.at_compile_time() if is_static else nullcontext():
            holds = self.condition(given[0])
        message = [] if is_static else self._message(given[1:])
        if holds is not TRUE:
            self.effect("assert", None, statement, holds, *message)

    def _message(self, pieces: list[Syntax]) -> list[Node]:
        """Putting a message together cannot fail, but the numbers in it can."""
        risks, operands = self.state.risks, [self.operand(piece) for piece in pieces]
        self.state.risks = risks
        for operand in operands:
            if self.may_be_users(operand, "write_to"):
                self.opaque("write_to", "a struct in a message", [operand], operand.syntax)
            for piece in walk(operand.syntax):
                value = self.values.get(piece.id)
                if isinstance(value, Value) and value.kind.is_number and not value.expr.is_constant:
                    self.risk(value.expr)
        return [self.node(operand.thing) for operand in operands]

    def _leave(self, statement: Syntax) -> Flow:
        kind = statement.type
        if kind == "raise_statement":
            self.effect("raise", None, statement, *self._message(parts(statement)))
        elif kind == "return_statement":
            value = self.operand(parts(statement)[0]) if parts(statement) else None
            self.give(value, statement)
        self.state.names[STOPPED] = v.truth(kind != "continue_statement")
        self.state.names[RETURNED] = v.truth(kind in ("return_statement", "raise_statement"))
        return Flow([], self.state, leaves=True)

    def give(self, value: Operand | None, statement: Syntax) -> None:
        """Set the function's results."""
        if value is None and self.named_result:
            thing = self.read(self.state.names[self.named_result], statement)
            value = Operand(thing, self.named_result)
        if value is None or self.gives is None:
            return
        place = self.place(statement)
        self.returns.append(place)
        if isinstance(self.gives, v.TupleType):
            things = [self._item(value, *pair) for pair in enumerate(self.gives.kinds)]
        else:
            things = [self.conform("return", value, self.gives)]
        for number, thing in enumerate(things):
            if not isinstance(thing, v.Table | v.Stored) or not isinstance(self.gives, v.TableType):
                node = self.node(thing)
                thing = Value(
                    node, thing.kind if isinstance(thing, Value) else Kind(node.dtype), place
                )
                self.note(thing, statement, result_key(number))
            self.state.names[result_key(number)] = thing

    def _item(self, whole: Operand, number: int, kind: Kind) -> Thing:
        if isinstance(whole.thing, v.Table) and number < len(whole.thing.items):
            return self.coerce("assign", whole._replace(thing=whole.thing.items[number]), kind)
        operands = [whole, Operand(v.Literal(number), whole.syntax)]
        return self.applied("[]", "this tuple", operands, whole.syntax, kind)

    def _if(self, statement: Syntax) -> Flow:
        is_static = is_compile_time(statement)

        def test(clause: Syntax) -> Node:
            condition = clause.child_by_field_name("condition")
            with self.at_compile_time() if is_static else nullcontext():
                return self.condition(condition) if condition else TRUE

        clauses = [statement, *(part for part in parts(statement) if part.type.endswith("_clause"))]
        return self.branches(
            [(c, partial(test, c), partial(self.block, child(c, "body"))) for c in clauses]
        )

    def _match(self, statement: Syntax) -> Flow:
        subject = self.operand(child(statement, "value"))

        def arm(case: Syntax) -> Arm:
            guard = case.child_by_field_name("condition")

            def test() -> Node:
                return self._unknown(case, [subject, *(self.mentioned(guard) if guard else [])])

            return case, test, lambda: self.block(child(case, "body"))

        return self.branches([arm(case) for case in parts(child(statement, "body"))])

    def branches(self, arms: list[Arm]) -> Flow:
        """Build a chain of tests. An arm whose test is the constant False is left out."""
        taken: list[tuple[Syntax, Node, Flow, tuple[Node, ...]]] = []
        when, rest = self.when, None
        for clause, build_test, build_body in arms:
            test = build_test()
            if test is TRUE:
                rest = build_body()
                break
            if test is not FALSE:
                before, around = self.state, self.when
                self.state, self.when = before.copy(), (*around, test)
                taken.append((clause, test, build_body(), around))
                self.state, self.when = before, (*around, negation(test))

        flow = rest or Flow([], self.state)
        for clause, test, then, self.when in reversed(taken):
            flow = self._either(test, then, flow, clause)
        self.when = when
        return flow

    def _either(self, test: Node, then: Flow, otherwise: Flow, clause: Syntax) -> Flow:
        if then.leaves and otherwise.leaves:
            end = self.joined(test, self.met(then), self.met(otherwise), clause)
            return Flow([], end, leaves=True)
        if otherwise.leaves:
            test, then, otherwise = negation(test), otherwise, then
        if then.leaves:
            way = Exit(test, self.met(then), clause, self.when)
            return otherwise._replace(exits=[way, *otherwise.exits])

        exits = [way._replace(test=nodes.both(test, way.test)) for way in then.exits]
        exits += [
            way._replace(test=nodes.both(negation(test), way.test)) for way in otherwise.exits
        ]
        when = self.when
        self.when += tuple(negation(way.test) for way in exits)
        end = self.joined(test, then.end, otherwise.end, clause)
        self.when = when
        return Flow(exits, end)

    def met(self, flow: Flow) -> State:
        """Return the state where all the ways out of a block meet."""
        state, when = flow.end, self.when
        for test, taken, statement, self.when in reversed(flow.exits):
            state = self.joined(test, taken, state, statement)
        self.when = when
        return state

    def _on_every_way_out(self, flow: Flow, build: Callable[[], object]) -> Flow:
        def after(state: State) -> State:
            self.state = state
            build()
            return self.state

        exits = [way._replace(state=after(way.state)) for way in flow.exits]
        return Flow(exits, after(flow.end), flow.leaves)

    def _with(self, statement: Syntax) -> Flow:
        for item in parts(statement):
            if item.type == "with_item":
                manager = self.operand(child(item, "value"))
                name = item.child_by_field_name("left")
                entered = self.opaque("with", "this with statement", [manager], name or item)
                if name:
                    self.declare(name, entered, entered.kind, item)
                function = manager.syntax.child_by_field_name("function")
                if not function or standard_name(self.type_of(function).entity) != "open":
                    # It may swallow an error, and so end its body anywhere.
                    self.facts.in_memory.update(self.changed_in(child(statement, "body")))
        flow = self.block(child(statement, "body"))
        return self._on_every_way_out(flow, lambda: self._unknown(statement, []))

    def _try(self, statement: Syntax) -> Flow:
        """A handler can start after any effect, so all that the body assigns to lies in memory."""
        body = child(statement, "body")
        clauses = {part.type: part for part in parts(statement)}
        for part in (body, *filter(None, [clauses.get("else_clause")])):
            self.facts.in_memory.update(self.changed_in(part))
        self._unknown(statement, [])
        before, self.state = self.state, self.state.copy()
        tried = self.block(body)
        if "else_clause" in clauses and not tried.leaves:
            more = self.block(child(clauses["else_clause"], "body"))
            tried = more._replace(exits=[*tried.exits, *more.exits])

        handled = []
        for clause in parts(statement):
            if clause.type == "except_clause":
                self.state = State(dict(before.names), self.met(tried).memory, before.risks)
                raised = self._unknown(clause, [])
                if name := clause.child_by_field_name("left"):
                    error = self.opaque("error", "this try statement", [], name)
                    self.declare(name, error, error.kind, clause)
                handled.append((clause, raised, self.block(child(clause, "body"))))
        for clause, raised, handler in handled:
            tried = self._either(raised, handler, tried, clause)
        if "finally_clause" not in clauses:
            return tried

        def finish() -> None:
            self._unknown(statement, [])  # An error may have come from anywhere.
            self.state = self.met(self.block(child(clauses["finally_clause"], "body")))

        return self._on_every_way_out(tried, finish)

    def assigned_in(self, code: Syntax) -> list[Syntax]:
        """Return the variables from outside some code that it assigns to by name."""
        found: dict[Syntax, None] = {}
        pending = [code]
        while pending:
            part = pending.pop()
            if part.type in _ASSIGNING:
                for name in pattern_names(child(part, "left")):
                    symbol = self.index.entity_of(self.module, name)
                    is_inner = isinstance(symbol, Symbol) and within(symbol.node, code)
                    if isinstance(symbol, Symbol) and not (
                        is_inner and symbol.node.type != "assignment"
                    ):
                        found[symbol.identifier] = None
            elif part.type in ("block", "cases") or part.child_by_field_name("body"):
                pending += reversed(parts(part))
        return list(found)

    def changed_in(self, code: Syntax) -> set[Syntax]:
        """Return the variables from outside some code that it may change, whole or in part."""
        names = []
        for part in walk(code):
            if part.type in _ASSIGNING:
                target = child(part, "left")
                names += [_root_of(target), *pattern_names(target)]
            elif part.type == "call" and (method := method_parts(part)) and method[1] == "append":
                names.append(_root_of(method[0]))
        symbols = (self.index.entity_of(self.module, n) for n in names if n.type == "identifier")
        return {
            symbol.identifier
            for symbol in symbols
            if isinstance(symbol, Symbol)
            and (not within(symbol.node, code) or symbol.node.type == "assignment")
        }

    def _closure(self, definition: Syntax) -> None:
        """A nested function can run at any later time, so its variables lie in memory."""
        function = self.index.declared(self.module, definition)
        captured = self.mentioned(definition)
        if function is None or not captured:
            return
        names = tuple(operand.keyword for operand in captured)
        args = []
        for operand in captured:
            variable = self.variable_at(operand.syntax)
            if variable in self.state.names:
                self.facts.in_memory.add(variable)
            args.append(self.address(operand) if variable else self.node(operand.thing))
        callee = self.graphs.callee(function, Binding(), names, -1)
        made = make("closure", nodes.OBJECT, *args, value=callee, place=self.place(definition))
        self.state.names[function.identifier] = Value(made, v.OBJECT)
