"""Build a whole function: its parameters, its arguments, and then its body."""

from tree_sitter import Node as Syntax

from migrator.graph import nodes
from migrator.graph import values as v
from migrator.graph.builder.loops import Loops
from migrator.graph.builder.state import Flow, result_key
from migrator.graph.builder.unmodelled import Operand
from migrator.graph.library import builtins
from migrator.graph.model import Binding, Graph, Signature
from migrator.graph.nodes import Node, make
from migrator.graph.values import Kind, Thing, Value
from migrator.mojo.names.symbols import Formal, Symbol
from migrator.mojo.syntax.nodes import child, too_deep

_NEUTRAL_DECORATORS = frozenset(
    "always_inline no_inline staticmethod implicit export doc_private doc_hidden deprecated".split()
)


class Builder(Loops):
    def signature(self, function: Symbol, binding: Binding) -> Signature:
        """Give the parameters their values, and return what the types of the function then are."""
        self.binding, bound = binding, dict(binding.values)
        for formal in function.owner.parameters if function.owner else ():
            self._parameter(formal, bound.get(formal.name, v.Open()))
        for formal in function.parameters:
            self._parameter(formal, bound.get(formal.name, None if binding.defaults else v.Open()))

        takes: dict[str, Thing] = {}
        defaults: dict[str, Thing] = {}
        for formal in function.formals:
            takes[formal.name] = self._type_of(function, formal)
            name = child(formal.node, "name")
            kind = _kind_for(takes[formal.name])
            self.kinds[name] = kind
            self.state.names[name] = Value(
                nodes.argument(formal.name, kind.dtype, self.place(name)), kind
            )
            if formal.default:
                with self.at_compile_time():
                    defaults[formal.name] = self.lower(formal.default)
        named = [takes[formal.name] for formal in function.formals if formal.convention == "out"]
        written = function.node.child_by_field_name("result")
        gives = self.type_named(written) if written and written.type != "none" else None
        return Signature(takes, defaults, named[0] if named else gives)

    def _parameter(self, formal: Formal, thing: Thing | None) -> None:
        name = child(formal.node, "name")
        wanted = self.type_named(formal.annotation) if formal.annotation else v.OBJECT
        with self.at_compile_time():
            if thing is None and formal.default:
                thing = self.lower(formal.default)
            if thing is None or isinstance(thing, v.Open) or formal.variadic:
                kind = v.OBJECT if formal.variadic else _kind_for(wanted)
                thing = self.inputs[formal.name] = Value(
                    nodes.argument(formal.name, kind.dtype), kind
                )
            self.state.names[name] = self.conform("pass", Operand(thing, name), wanted)

    def _type_of(self, function: Symbol, formal: Formal) -> Thing:
        if formal.variadic:
            return v.OBJECT
        if formal.annotation:
            return self.type_named(formal.annotation)
        is_struct = function.owner is not None and function.owner.kind == "struct"
        return self.struct_kind(function.owner) if function.owner and is_struct else v.OBJECT

    def graph(self, function: Symbol, binding: Binding) -> Graph:
        signature = self.signature(function, binding)
        self.gives, bound = signature.gives, dict(binding.values)
        for formal in function.formals:
            self._argument(formal, bound.get(formal.name), signature.takes[formal.name])
        if odd := set(function.decorators) - _NEUTRAL_DECORATORS:
            self._give_up(f"a function with `@{min(odd)}`", function.identifier)

        if too_deep(function.node):
            return self.unreadable(function)
        flow = self.block(function.body)
        self.state = flow.end
        if not flow.leaves and self.named_result:
            self.give(None, function.identifier)
        elif not flow.leaves and self.gives:
            self._give_up("the end of a function, with no value", function.identifier)
        for way in flow.exits:  # Nothing reads a variable any more.
            for key in [key for key in way.state.names if not isinstance(key, str)]:
                del way.state.names[key]
        self.state = self.met(Flow(flow.exits, self.state))
        return self._finished(function)

    def unreadable(self, function: Symbol) -> Graph:
        effect = self._give_up("code that is nested too deeply", function.identifier)
        for number, kind in enumerate(v.result_kinds(self.gives)):
            self.state.names[result_key(number)] = Value(make("result", kind.dtype, effect), kind)
        return self._finished(function)

    def _give_up(self, why: str, syntax: Syntax) -> Node:
        return self.effect("opaque", nodes.Unmodelled(why, why), syntax)

    def _argument(self, formal: Formal, bound: Thing | None, wanted: Thing) -> None:
        name = child(formal.node, "name")
        kind, thing = self.kinds[name], self.state.names[name]
        if formal.convention == "out":
            self.named_result = name
            start = self.fresh(formal.name, kind.dtype, name) if kind.is_owner else None
            self.declare(name, Value(start or nodes.undefined(kind.dtype), kind), kind, name)
            return
        if formal.writes:
            if not kind.is_owner:
                thing = v.Cell(nodes.argument(formal.name, nodes.OBJECT), kind)
            self.state.names[name] = self.inputs[formal.name] = thing
            self.shared.add(name)
            return

        if bound is None:
            self.inputs[formal.name] = thing
        else:
            thing = self.conform("pass", Operand(bound, name), wanted)
        if isinstance(thing, Value):
            self.note(thing, name)
        if formal.convention in ("var", "owned", "deinit") and kind.is_number:
            self.copy_or_destroy(kind, name)
        self.declare(name, thing, kind, name)

    def _finished(self, function: Symbol) -> Graph:
        results, table = [], None
        for number, kind in enumerate(v.result_kinds(self.gives)):
            thing = self.state.names.get(result_key(number))
            if isinstance(thing, v.Table) and thing.element:
                table = thing if v.is_fixed(thing) else None
                thing = builtins.stored(thing, self.place(function.identifier))
            results.append(nodes.undefined(kind.dtype) if thing is None else self.node(thing))
        return Graph(
            function,
            self.start,
            self.state.memory,
            self.state.risks,
            self.inputs,
            tuple(results),
            table,
            self.sites,
            self.effects,
            self.values,
            self.tests,
            self.nexts,
            self.variables,
            self.risky,
            self.returns,
        )


def _kind_for(wanted: Thing) -> Kind:
    if isinstance(wanted, v.TableType):
        return Kind(nodes.LIST)
    return wanted if isinstance(wanted, Kind) else v.OBJECT
