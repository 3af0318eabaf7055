"""Build the nodes of calls. A function of the project is as pure as its own graph shows."""

from tree_sitter import Node as Syntax

from migrator.catalog import stdlib
from migrator.graph import memory, nodes
from migrator.graph import values as v
from migrator.graph.builder.expressions import Expressions
from migrator.graph.builder.unmodelled import Operand
from migrator.graph.library import builtins, puns
from migrator.graph.library.modelled import require
from migrator.graph.model import Binding, Graph, Signature
from migrator.graph.nodes import Node, last_write, make
from migrator.graph.values import Kind, Named, Thing, Unsupported, Value
from migrator.mojo.names.symbols import Formal, Symbol, bind
from migrator.mojo.syntax.nodes import arguments, child, text
from migrator.prover.ir import is_integer

_NOTHING = Value(nodes.name("None"), v.OBJECT)
_UNCERTAIN = "a call whose overload is not certain"


class Calls(Expressions):
    def call(self, syntax: Syntax) -> Thing:
        callee = self._callee(child(syntax, "function"))
        given = self.operands(syntax)
        if isinstance(callee, Kind) and callee.struct:
            return self._construct(callee, callee.struct, given, syntax)
        if isinstance(callee, Named) and isinstance(callee.target, Symbol):
            return self._overloaded(callee.target.overloads, callee, given, syntax)
        try:
            return self._modelled(callee, given, syntax)
        except Unsupported as why:
            return self._unmodelled(callee, given, str(why), syntax)

    def _callee(self, syntax: Syntax) -> Thing:
        if syntax.type == "attribute":
            return self.attribute(syntax, is_called=True)
        if syntax.type != "subscript":
            return self.lower(syntax)
        base = self._callee(child(syntax, "value"))
        if isinstance(base, Value) and base.expr.op == "closure":
            return base
        with self.at_compile_time():
            found = self.subscript(Operand(base, child(syntax, "value")), syntax)
        return found._replace(vector=False) if isinstance(found, Kind) and self.hopes else found

    def _unmodelled(self, callee: Thing, given: list[Operand], why: str, syntax: Syntax) -> Thing:
        found = self.type_of(child(syntax, "function"))
        struct = found.args[0].struct if found.name == "type" else None
        if struct:
            constructors = self.index.members(struct).get("__init__", [])
            return self._overloaded(constructors, Named("__init__", callee), given, syntax)
        if isinstance(callee, Named | Kind) and len(given) == 1:
            special = stdlib.CALLS_METHOD.get(text(child(syntax, "function")), "")
            if called := self.method(given[0], special, [], syntax):
                return called
        return self.library_call(callee, given, why, syntax)

    def _modelled(self, callee: Thing, operands: list[Operand], syntax: Syntax) -> Thing:
        given, place = [(keyword, thing) for thing, _, keyword in operands], self.place(syntax)
        if callee == v.INT and [type(thing) for _, thing in given] == [v.Pointer]:
            return Named(puns.ADDRESS, given[0][1])
        if isinstance(callee, Kind | v.TableType):
            return builtins.construct(callee, given, place)
        if not isinstance(callee, Named):
            raise Unsupported(f"a call to `{text(child(syntax, 'function'))}`")
        if pointer := self._pointer(callee, operands, syntax):
            return pointer
        if self._changes_variable(callee, operands, syntax):
            return _NOTHING
        return builtins.call(callee, given, place)

    def _pointer(self, callee: Named, operands: list[Operand], syntax: Syntax) -> v.Pointer | None:
        """Return a pointer to one number, which is followed for as long as it stays here."""
        cell = puns.allocated(callee, [(keyword, thing) for thing, _, keyword in operands])
        if cell and syntax not in self.facts.in_memory:
            kind, item = cell
            held = self.state.names[syntax] = Value(nodes.undefined(kind.dtype), kind)
            return v.Pointer(syntax, held, item, owns=True)
        if found := puns.from_address(callee, [(keyword, thing) for thing, _, keyword in operands]):
            return found

        holder = callee.receiver if callee.target == "address_of" else callee
        is_pointer = isinstance(holder, Named) and holder.target in ("UnsafePointer", "Pointer")
        wanted = "" if callee.target == "address_of" else "to"
        if not is_pointer or [operand.keyword for operand in operands] != [wanted]:
            return None
        pointee, source, _ = operands[0]
        variable = self.variable_at(source)
        if not isinstance(pointee, Value) or not pointee.kind.is_number or pointee.kind.struct:
            return None
        whole = self.state.names.get(variable, pointee)
        if not isinstance(whole, Value) or whole.expr is not pointee.expr:
            return None
        if variable in self.state.names:
            return v.Pointer(variable, pointee, pointee.kind)
        return v.Pointer(None, pointee, pointee.kind, memory=last_write(self.state.memory))

    def _changes_variable(self, callee: Named, operands: list[Operand], syntax: Syntax) -> bool:
        """Model a call that writes a local: through a pointer to it, or at the end of a table."""
        name, holder, place = callee.target, callee.receiver, self.place(syntax)
        if name in puns.COPIES and holder is None:
            given = [(keyword, thing) for thing, _, keyword in operands]
            target, value = puns.copied(given, place)
            self.write_through(target, value)
            self.copied = tuple(t.variable for _, t in given if isinstance(t, v.Pointer))
            return True
        if isinstance(holder, v.Pointer) and name in puns.STORES and len(operands) in (1, 2):
            at = operands[0].thing if operands[1:] else v.Literal(0)
            self.write_through(holder, puns.written(holder, at, operands[-1].thing, place))
            return True
        if isinstance(holder, v.Table | v.Stored) and name == "append" and len(operands) == 1:
            table = child(child(syntax, "function"), "object")
            self.change_table(table, holder, operands[0].thing, None, syntax)
            return True
        return isinstance(holder, v.Pointer) and holder.owns and name in puns.FREES

    def write_through(self, pointer: v.Pointer, value: Value) -> None:
        if pointer.variable is None:
            raise Unsupported("a store through a pointer to anything but a variable")
        held = self.state.names[pointer.variable]
        assert isinstance(held, Value)
        self.state.names[pointer.variable] = Value(value.expr, held.kind)
        self.copied = (pointer.variable,)

    def change_table(
        self, name: Syntax, table: v.Table | v.Stored, item: Thing, at: Thing | None, syntax: Syntax
    ) -> None:
        """Replace an item, or add one. A list that is filled from memory lies in memory itself."""
        variable, place = self.variable_at(name), self.place(syntax)
        if variable not in self.state.names or name.type != "identifier" or not table.element:
            raise Unsupported(f"a change to `{text(name)}`")
        new = builtins.implicit("pass" if at is None else "assign", item, table.element, place)
        operands = [new.expr]
        if at is not None:
            require("table[_]", at)
            operands.append(v.convert(at, v.INT, place).expr)
        sources = nodes.in_order(operands, ends=nodes.UNKNOWN - {"carried"})
        if any(node.op in nodes.UNKNOWN - {"carried", "argument"} for node in sources):
            raise Unsupported("a table that is filled from other data")

        position = None if at is None else builtins.whole_number(at)
        if isinstance(table, v.Table) and at is None:
            changed: Thing = table._replace(items=(*table.items, new))
        elif (
            isinstance(table, v.Table) and position is not None and 0 <= position < len(table.items)
        ):
            items = (*table.items[:position], new, *table.items[position + 1 :])
            changed = table._replace(items=items)
        else:
            old, op = builtins.stored(table, place), "append" if at is None else "put"
            changed = old._replace(table=make(op, nodes.TABLE, old.table, *operands, place=place))
        self.state.names[variable] = changed

    def coerce(self, context: str, value: Operand, kind: Kind) -> Thing:
        """Convert a value for a place that expects a type, as the compiler does implicitly."""
        thing, syntax = value.thing, value.syntax
        if not kind.is_number:
            return thing
        if kind.struct and not (isinstance(thing, Value) and thing.kind.struct is kind.struct):
            self.copy_or_destroy(kind, syntax)
            constructors = self.index.members(kind.struct).get("__init__", [])
            implicit = [each for each in constructors if "implicit" in each.decorators]
            given = [Operand(thing, syntax)]
            thing = self._overloaded(implicit, Named("__init__", kind), given, syntax)
        if self.hopes:
            kind = kind._replace(vector=False)
        try:
            return builtins.implicit(context, thing, kind, self.place(syntax))
        except Unsupported as why:
            made = self.applied("implicit", str(why), [Operand(thing, syntax)], syntax, kind)
            self.note(made, syntax)
            return made

    def conform(self, context: str, value: Operand, wanted: Thing | None) -> Thing:
        """Like `coerce`, for any type that an annotation can name."""
        thing = value.thing
        if isinstance(thing, v.Table) and wanted is not None:
            try:
                return self._typed_table(thing, wanted, value.syntax)
            except Unsupported as why:
                # A literal must not fall back on its own type.
                if any(isinstance(item, v.Literal | v.Choice) for item in thing.items):
                    kind = wanted if isinstance(wanted, Kind) else v.OBJECT
                    return self.applied("implicit", str(why), [value], value.syntax, kind)
        return self.coerce(context, value, wanted) if isinstance(wanted, Kind) else thing

    def _typed_table(self, table: v.Table, wanted: Thing, syntax: Syntax) -> Thing:
        if isinstance(wanted, v.TableType | Kind):
            element = wanted.element if isinstance(wanted, v.TableType) else Kind(wanted.dtype)
            return builtins.table(table.items, element, self.place(syntax))
        if not isinstance(wanted, v.TupleType) or len(wanted.kinds) != len(table.items):
            raise Unsupported("a tuple of this type")
        pairs = zip(table.items, wanted.kinds, strict=True)
        return v.Table(tuple(self.coerce("assign", Operand(i, syntax), kind) for i, kind in pairs))

    def _construct(self, kind: Kind, struct: Symbol, given: list[Operand], syntax: Syntax) -> Thing:
        constructors = self.index.members(struct).get("__init__", [])
        if struct.is_fieldwise and kind.is_number and len(given) == 1:
            field, (thing, _, keyword) = kind._replace(struct=None), given[0]
            is_same = isinstance(thing, Value) and thing.kind == field
            has_rival = any(bind(c.inputs, arguments(syntax)) is not None for c in constructors)
            if keyword in ("", self.index.fields(struct)[0].name) and (is_same or not has_rival):
                return Value(self.node(self.coerce("pass", given[0], field)), kind)
        return self._overloaded(constructors, Named("__init__", kind), given, syntax)

    def method(
        self, receiver: Operand, name: str, given: list[Operand], at: Syntax
    ) -> Thing | None:
        thing = receiver.thing
        if not isinstance(thing, Value) or (thing.kind.is_number and not thing.kind.struct):
            return None
        struct = thing.kind.struct or self.type_of(receiver.syntax).struct
        methods = self.index.members(struct).get(name) if struct else None
        if not methods:
            return None
        return self._overloaded(methods, Named(name, thing), given, at, receiver.syntax)

    def _overloaded(
        self,
        overloads: list[Symbol],
        callee: Named,
        given: list[Operand],
        syntax: Syntax,
        receiver: Syntax | None = None,
    ) -> Thing:
        listed = [(operand.keyword, operand) for operand in given]
        fitting = [
            f for f in overloads if f.kind == "function" and bind(f.inputs, listed) is not None
        ]
        if len(fitting) > 1:
            fitting = self._best_fits(fitting, listed, syntax)
        receiver = receiver or _receiver_of(syntax)
        try:
            if len(fitting) != 1:
                raise Unsupported(_UNCERTAIN)
            return self._project_call(fitting[0], callee, given, syntax, receiver)
        except Unsupported as why:
            operands = [Operand(callee.receiver, receiver)] if callee.receiver else []
            operands += [
                Operand(thing, syntax, keyword or "[]") for keyword, thing in callee.parameters
            ]
            writes = any(formal.writes for function in overloads for formal in function.inputs)
            writes |= any(f.takes_self and f.formals[0].convention == "mut" for f in overloads)
            name = overloads[0].qualified if overloads else "__init__"
            return self.opaque(name, str(why), [*operands, *given], syntax, writes=writes)

    def _best_fits(
        self, fitting: list[Symbol], given: list[tuple[str, Operand]], syntax: Syntax
    ) -> list[Symbol]:
        fits = [(self._fit(function, given), function) for function in fitting]
        if all(fit != "unknown" for fit, _ in fits):
            exact = [function for fit, function in fits if fit == "exact"]
            fitting = exact or [function for fit, function in fits if fit == "maybe"]
        if len(fitting) > 1 and self.hopes and (call := self.index.call_of(self.module, syntax)):
            return [call.function] if call.function in fitting else fitting
        return fitting

    def _fit(self, function: Symbol, given: list[tuple[str, Operand]]) -> str:
        """Say whether an overload takes some arguments: `exact`, `maybe`, `never` or `unknown`."""
        fit, signature = "exact", self.graphs.signature(function, Binding())
        for formal, (thing, _, _) in bind(function.inputs, given) or ():
            wanted = signature and signature.takes[formal.name]
            if not isinstance(wanted, Kind) or not (wanted.is_number or wanted.struct):
                return "unknown"
            if isinstance(thing, Value) and thing.kind == wanted:
                continue
            if not wanted.struct and _cannot_become(thing, wanted):
                return "never"
            fit = "maybe"
        return fit

    def _project_call(
        self,
        function: Symbol,
        callee: Named,
        given: list[Operand],
        syntax: Syntax,
        receiver: Syntax,
    ) -> Thing:
        if function.module.problem or (function.owner and function.owner.kind == "trait"):
            raise Unsupported(f"a call to `{function.name}`")
        pairs = bind(function.inputs, [(operand.keyword, operand) for operand in given]) or []
        bound, passed = self._parameters(function, callee, pairs)
        signature = self.graphs.signature(function, Binding(tuple(bound.items()), defaults=True))
        if signature is None or any(formal.variadic for formal in function.inputs):
            raise Unsupported(f"a call to `{function.name}`")

        operands = {formal.name: operand for formal, operand in pairs}
        formals = list(function.inputs)
        if function.takes_self and function.name != "__init__":
            if not isinstance(callee.receiver, Value):
                raise Unsupported(f"a call to `{function.name}`")
            formals.insert(0, function.formals[0])
            operands[formals[0].name] = Operand(callee.receiver, receiver)
        for formal in formals:
            operand = operands.get(formal.name) or Operand(signature.defaults[formal.name], syntax)
            if formal.writes:
                passed[formal.name] = self.address(operand)
                continue
            wanted = signature.takes[formal.name] if formal in function.inputs else None
            thing = self.conform("pass", operand, wanted)
            if isinstance(thing, v.Text | v.DType | v.Table | v.Stored) and v.is_fixed(thing):
                bound[formal.name] = thing
            else:
                passed[formal.name] = self.lent(operand._replace(thing=thing))
        binding = Binding(tuple(bound.items()), defaults=True)
        return self._enter(function, binding, signature, passed, syntax)

    def _parameters(
        self, function: Symbol, callee: Named, pairs: list[tuple[Formal, Operand]]
    ) -> tuple[dict[str, Thing], dict[str, Node]]:
        """Return the parameters that are constants, and the nodes of all others."""
        written = list(callee.parameters)
        explicit = {formal.name: thing for formal, thing in function.given_parameters(written)}
        explicit |= {keyword: thing for keyword, thing in written if keyword}
        if len(explicit) != len(written):
            raise Unsupported(f"these parameters of `{function.name}`")
        inferred = _inferred(function, pairs)
        things, passed = inferred | explicit, dict[str, Node]()

        shared = function.owner.parameters if function.owner else []
        holder = callee.receiver
        kind = holder.kind if isinstance(holder, Value) else holder
        is_own = self.function is not None and self.function.owner is function.owner
        is_own &= isinstance(holder, Kind) or (isinstance(kind, Kind) and kind.is_number)
        for formal in shared:
            own = self.state.names.get(child(formal.node, "name")) if is_own else None
            things[formal.name] = own or v.Open()
        if shared and not is_own and holder and not function.takes_self:
            passed["Self"] = self.node(holder)

        bound: dict[str, Thing] = {}
        for name, thing in things.items():
            bound[name] = thing if v.is_fixed(thing) else v.Open()
            if not v.is_fixed(thing) and not isinstance(thing, v.Open) and name in explicit:
                passed[name] = self.node(thing)
        return bound, passed

    def _enter(
        self,
        function: Symbol,
        binding: Binding,
        signature: Signature,
        passed: dict[str, Node],
        syntax: Syntax,
    ) -> Thing:
        """Return a call's result, and add what effects it has."""
        place, args, before = self.place(syntax), list(passed.values()), self.state.memory
        kinds = v.result_kinds(signature.gives)
        is_followed = _is_followed(function, signature.gives, args)
        graph = self.graphs.finished(function, binding) if is_followed else None
        if graph and [result.dtype for result in graph.results] != [kind.dtype for kind in kinds]:
            is_followed = False
        if not is_followed:
            callee = self.graphs.callee(function, binding, tuple(passed), -1)
            effect = self.effect("invoke", callee, syntax, *args)
            kind = kinds[0] if len(kinds) == 1 and kinds[0].dtype != nodes.TABLE else None
            kind = kind or self.kind_of(self.index.result_of(function))
            return Value(make("result", kind.dtype, effect, place=place), kind)

        reads, writes, fails = self._effects_of(function, binding, graph)
        operands = [*args, last_write(before)] if reads else args
        values = []
        for part, kind in enumerate(kinds):
            callee = self.graphs.callee(function, binding, tuple(passed), part)
            values.append(
                Value(make("call", kind.dtype, *operands, value=callee, place=place), kind)
            )
        first = values[0].expr
        if writes:
            self.effect("invoke", first.value, syntax, *args)
        elif fails:
            self.happen(memory.check(before, first), syntax)
        elif graph is None or graph.risks is not graph.start:
            self.risk(first)

        if isinstance(signature.gives, v.TableType):
            return (graph and graph.table) or v.Stored(first, signature.gives.element)
        return v.Table(tuple(values)) if isinstance(signature.gives, v.TupleType) else values[0]

    def _effects_of(
        self, function: Symbol, binding: Binding, graph: Graph | None
    ) -> tuple[bool, bool, bool]:
        """Return whether a callee reads memory, writes it, and can fail.

        A function that calls itself is first built as if it were pure, and again if it is not.
        """
        if graph:
            return graph.reads_memory, graph.writes_memory, graph.memory is not graph.start
        is_itself = (function, binding.of(function)) == (self.function, self.binding)
        self.calls_itself |= is_itself
        has_effects = not is_itself or self.facts.recursion_has_effects
        return has_effects, has_effects, has_effects

    calls_itself = False


def _is_followed(function: Symbol, gives: Thing | None, args: list[Node]) -> bool:
    """Return whether a call's result is worth its callee's graph. A new object is not."""
    if any(formal.convention in ("mut", "inout") for formal in function.formals):
        return False
    if isinstance(gives, v.TableType):
        return not any(arg.dtype in nodes.NO_NUMBERS for arg in args)
    kinds = v.result_kinds(gives)
    return bool(kinds) and not any(kind.is_owner for kind in kinds)


def _receiver_of(call: Syntax) -> Syntax:
    function = call.child_by_field_name("function") or call
    while function.type == "subscript":
        function = child(function, "value")
    return function.child_by_field_name("object") or function


def _cannot_become(thing: Thing, wanted: Kind) -> bool:
    """Return whether no compiler converts a value to a type of the library implicitly."""
    if isinstance(thing, v.Literal):
        return not isinstance(thing.number, int) and is_integer(wanted.dtype)
    if not isinstance(thing, Value) or thing.kind.builtin or thing.kind.dtype == "bool":
        return False
    if thing.kind.struct or not thing.kind.is_number:
        return bool(thing.kind.struct)
    return thing.kind.dtype != wanted.dtype and not wanted.builtin


def _inferred(function: Symbol, pairs: list[tuple[Formal, Operand]]) -> dict[str, Thing]:
    """Return the parameters that the types of arguments give away. A default serves no such one."""
    names = {formal.name for formal in function.parameters}
    found: dict[str, Thing] = {}
    for formal, (thing, _, _) in pairs:
        if formal.annotation is None or formal.annotation.type != "subscript":
            continue
        known: list[Thing] = []
        # Newer compilers give an Int a dtype of its own, and older ones convert it.
        if isinstance(thing, Value) and thing.kind.is_number and not thing.kind.builtin:
            known = [v.DType(thing.kind.dtype), builtins.lanes_of(thing)]
        for at, (_, value) in enumerate(arguments(formal.annotation)):
            if text(value) in names and at < len(known):
                found.setdefault(text(value), known[at])
            elif text(value) in names and not isinstance(thing, v.Literal):
                found.setdefault(text(value), v.Open())
    return found
