"""Follow some codes to every declaration that holds them, and account for each use on the way.

`link` takes an expression that gives the codes. It looks down, at what makes that value, and up, at
what takes it. Whatever has no rule here or in calls.py blocks the group.
"""

from tree_sitter import Node

from migrator.catalog import stdlib
from migrator.catalog.formats import Format
from migrator.mojo.names.modules import Module
from migrator.mojo.names.symbols import Symbol
from migrator.mojo.syntax.nodes import arguments, child, field_text, parent, parts, text
from migrator.mojo.types.infer import Index
from migrator.passes.storage import declarations as found
from migrator.passes.storage.calls import Calls
from migrator.passes.storage.constants import hangs_on_a_switch, integer_of
from migrator.passes.storage.ends import End, Ends, NoCast
from migrator.passes.storage.group import Group, Obstacle, Spot
from migrator.passes.storage.lanes import Lanes, lanes_of, lanes_taken, may_be_tensor
from migrator.passes.storage.types import NUMBERS, Spelled, integer_type, library_name, spelled_type
from migrator.prover import ir

_TRANSPARENT = ("parenthesized_expression", "transfer")
_DECLARING = ("variable_declaration", "assignment", "constant_declaration")
_ARITHMETIC = ("binary_operator", "unary_operator", "augmented_assignment")


class Flows:
    def __init__(self, index: Index, ends: Ends, *, cuts_at_bytes: bool = False) -> None:
        self.index, self.ends, self.group = index, ends, Group()
        self.cuts_at_bytes = cuts_at_bytes
        """Whether the group ends where a pointer into some bytes is handed to a function."""
        self.calls = Calls(self)
        self._pending: list[tuple[Module, Node, int]] = []

    def follow(self, codes: list[found.Place], *, gives_up: bool = False) -> Group:
        """`gives_up` ends it at the first obstacle that no flag would lift."""
        self.group.seeds = codes
        for module, code in codes:
            self.link(module, code, 0)
        while self._pending:
            if gives_up and self.group.is_blocked_for_good:
                break
            module, node, depth = self._pending.pop()
            try:
                self._made_by(module, node, depth)
                self._taken_by(module, node, depth)
            except found.Unfollowed as why:
                self.group.block(Obstacle.UNREADABLE, why.module, why.at, str(why))
        if self.group.holds_tensors:
            self.group.blocks += self.group.blocks_of_tensors
        try:
            self._keep_names()
            # This comes last, since it reads every file that one of the structs may reach.
            for struct in () if self.group.is_blocked_for_good else self.group.built:
                found.require_no_braces(self.index, struct)
        except found.Unfollowed as why:
            self.group.block(Obstacle.UNREADABLE, why.module, why.at, str(why))
        self.group.drop_idle_spots()
        return self.group

    def link(self, module: Module, node: Node, depth: int) -> None:
        if node.id not in self.group.values and self._may_have(module, node, depth):
            self.group.values[node.id] = depth
            self._pending.append((module, node, depth))
        elif self.group.values.get(node.id) != depth:
            self.unreadable(module, node)

    def _may_have(self, module: Module, node: Node, depth: int) -> bool:
        """A number is no container, whatever a rule has made of it."""
        if depth <= 0:
            return depth == 0
        return self.index.type_of(module, node).name not in NUMBERS

    def unreadable(self, module: Module, node: Node) -> None:
        shown = " ".join(text(node).split())
        shown = shown if len(shown) <= 50 else f"{shown[:47]}..."
        self.group.block(Obstacle.UNREADABLE, module, node, f"`{shown}` cannot be followed")

    def as_integers(self, module: Module, node: Node, reason: str) -> None:
        self.group.block(Obstacle.INTEGERS, module, node, reason)

    def is_of(self, form: Format, module: Module, node: Node) -> None:
        self.group.formats.append((form, module, node))

    def ends_at(self, end: End, module: Module, node: Node, inner: Node | None) -> None:
        self.is_of(end.form, module, node)
        if isinstance(no_cast := self.ends.as_cast(end), NoCast):
            self.group.block(no_cast.kind, module, node, no_cast.reason)
        if inner and end.codec.takes.vector and not self._takes_as_it_is(end, module, node, inner):
            self.require_vector(module, inner)
        is_read_in_place = not (inner or end.codec.encodes or end.codec.takes.vector)
        if is_read_in_place and lanes_of(self.index, module, node) != Lanes.ONE:
            self.group.block_if_tensors(module, node, "a tensor's element is no scalar to a cast")
        self.group.change(Spot("conversion", module, node, inner, end=end))

    def _takes_as_it_is(self, end: End, module: Module, call: Node, value: Node) -> bool:
        """Return whether a function of vectors takes as many lanes as it is given."""
        if self.index.type_of(module, value).name in ("IntLiteral", "FloatLiteral", "Int"):
            return False
        taken = lanes_taken(self.index, module, call, end.codec.function)
        # A value whose type is not known may be a literal, which has no `cast`.
        has_cast = not end.codec.encodes or self.index.type_of(module, value).name in NUMBERS
        return taken is None or (taken == Lanes.ONE and has_cast)

    def require_vector(self, module: Module, value: Node) -> None:
        """A scalar is spread over the lanes that a call wants, and a cast would not do that."""
        if lanes_of(self.index, module, value) != Lanes.DECLARED:
            why = "one value may be spread over several lanes here"
            self.group.block(Obstacle.UNREADABLE, module, value, why)

    def retype(self, module: Module, spelled: Spelled | None, depth: int, at: Node) -> None:
        """Take in a type that has to change."""
        if spelled is None or spelled.depth != depth:
            self.unreadable(module, at)
        elif not ir.is_integer(spelled.dtype):
            self.group.block(Obstacle.OTHER_VIEW, module, at, f"it is also held as {spelled.dtype}")
        else:
            self.group.holds_tensors |= spelled.is_tensor
            self.group.has_open_widths |= spelled.is_tensor
            self.group.holds_vectors |= spelled.is_vector and bool(depth)
            if spelled.alias:
                self.join(spelled.alias, depth)
                return
            self.group.change(Spot("dtype" if spelled.is_dtype else "type", module, spelled.leaf))
            if depth:
                self.group.held_as.append((spelled.dtype, module, at))

    def join(self, symbol: Symbol, depth: int) -> None:
        """Take in a declaration, with all that goes into it and comes out of it."""
        if symbol in self.group.declarations:
            if self.group.declarations[symbol] != depth:
                self.unreadable(symbol.module, symbol.identifier)
            return
        self.group.declarations[symbol] = depth
        try:
            if symbol.kind == "function":
                self._join_result(symbol, depth)
            elif symbol.kind == "constant":
                self._join_alias(symbol, depth)
            else:
                self._join_variable(symbol, depth)
        except found.Unfollowed as why:
            self.group.block(Obstacle.UNREADABLE, why.module, why.at, str(why))

    def _annotated(self, symbol: Symbol, annotation: Node | None, depth: int) -> bool:
        """Return whether a declaration's type is one that can hold the codes."""
        spelled = spelled_type(self.index, symbol.module, annotation)
        self.retype(symbol.module, spelled, depth, annotation or symbol.identifier)
        if spelled and symbol.owner and symbol.kind == "variable":
            self.group.held_as.append((spelled.dtype, symbol.module, symbol.identifier))
        elif spelled and not depth and ir.is_integer(spelled.dtype):
            self.group.widened.append((spelled.dtype, symbol.module, symbol.identifier))
        return spelled is not None and ir.is_integer(spelled.dtype)

    def _join_result(self, function: Symbol, depth: int) -> None:
        if not self._annotated(function, function.result, depth):
            return
        for value in found.returned_by(function):
            self.link(function.module, value, depth)
        for formal in (formal for formal in function.formals if formal.convention == "out"):
            self._join_name(function.module, child(formal.node, "name"), depth, function.body)
        calls = found.calls_to(self.index, function)
        if not calls and not depth:
            self.group.never_taken.append(function)
        for module, call in calls:
            self.link(module, call, depth)

    def _join_alias(self, alias: Symbol, depth: int) -> None:
        """An alias of a whole container changes with all of its uses."""
        self._annotated(alias, alias.node.child_by_field_name("right"), depth)
        for module, use in found.uses_of(self.index, alias):
            outer, own = use, depth
            while parent(outer).type == "indices":
                outer = parent(parent(outer))
                own += library_name(self.index, module, outer) != "Optional"
            above = parent(outer)
            if above.type == "call":
                self.link(module, above, own)
            elif above.type == "function_definition" and (f := self.index.declared(module, above)):
                self.join(f, own)
            elif above.type in ("formal", "variable_declaration"):
                self._join_declared(module, above, own)
            else:
                self.unreadable(module, above)

    def _join_declared(self, module: Module, declaration: Node, depth: int) -> None:
        name = declaration.child_by_field_name("name") or child(declaration, "left")
        holder = parent(parent(declaration))
        struct = self.index.declared(module, holder) if holder.type == "struct_definition" else None
        if struct:
            self.join(self.index.members(struct)[text(name)][0], depth)
        else:
            self._join_name(module, name, depth, name)

    def _join_name(self, module: Module, name: Node, depth: int, at: Node) -> None:
        symbol = self.index.lookup(module, text(name), at) if name.type == "identifier" else None
        if isinstance(symbol, Symbol) and symbol.kind in ("variable", "argument"):
            self.join(symbol, depth)
        else:
            self.unreadable(module, name)

    def _join_variable(self, symbol: Symbol, depth: int) -> None:
        module, node = symbol.module, symbol.node
        annotation = node.child_by_field_name("type")
        if (annotation or node.type == "formal") and not self._annotated(symbol, annotation, depth):
            return  # What else it holds is no part of the group.
        if depth == 1 and not annotation and (dtype := self._inferred_element(symbol)):
            self.group.held_as.append((dtype, module, symbol.identifier))
        if node.type == "except_clause":  # It has the type of whatever was raised.
            self.unreadable(module, symbol.identifier)
        if (node.child_by_field_name("left") or symbol.identifier) != symbol.identifier:
            self._join_bound(symbol)
        for field in ("right", "default", "value"):
            if value := node.child_by_field_name(field):
                self.link(module, value, depth + node.type.startswith("for_"))
        for place in found.uses_of(self.index, symbol):
            self.link(*place, depth)
        if symbol.kind == "argument":
            self.calls.join_argument(symbol, depth)
        elif struct := symbol.owner:
            self._join_field(symbol, struct, depth)

    def _inferred_element(self, symbol: Symbol) -> str:
        """In `var codes = [a, b]` no type is written, and the elements may be wider than a code."""
        value = symbol.node.child_by_field_name("right")
        is_display = value is not None and value.type in ("list", "comprehension")
        is_variable = symbol.node.type in _DECLARING
        element = self.index.type_of_entity(symbol).element
        return integer_type(element) if is_display and is_variable else ""

    def _join_bound(self, symbol: Symbol) -> None:
        """`for ref x in` binds one name. A tuple's parts are not followed, but for `enumerate`."""
        left = found.element_of(symbol.node) or child(symbol.node, "left")
        if (parts(left) if left.type == "binding" else [left]) != [symbol.identifier]:
            self.unreadable(symbol.module, left)

    def _join_field(self, field: Symbol, struct: Symbol, depth: int) -> None:
        if method := found.derived_method(self.index, struct):
            why = f"the `{method}` that {struct.name} derives shows or compares the codes"
            self.as_integers(field.module, field.identifier, why)
        found.require_no_reflection(self.index, field)
        if not struct.is_fieldwise:
            return
        found.require_plain_constructors(self.index, struct, None)
        self.group.built[struct] = None
        for module, call in found.constructions(self.index, struct):
            for own, value in found.by_field(self.index, module, call):
                if own is field:
                    self.link(module, value, depth)

    def _made_by(self, module: Module, node: Node, depth: int) -> None:
        end = self.ends.inline.get(node.id)
        if end and end.codec.encodes:
            self.ends_at(end, module, node, None)
        elif not depth and self._is_constant(module, node):
            pass
        elif node.type in _TRANSPARENT:
            self.link(module, parts(node)[0], depth)
        elif node.type == "conditional_expression":
            for side in ("then", "otherwise"):
                self.link(module, child(node, side), depth)
        elif node.type == "list" and depth:
            self._listed(module, node, depth)
        elif _is_list_comprehension(node) and depth:
            self.link(module, child(node, "element"), depth - 1)
        elif node.type in ("identifier", "attribute"):
            self._named(module, node, depth)
        elif node.type == "subscript" and not self.index.call_of(module, node):
            holder = child(node, "value")
            self.link(module, holder, depth + (not self._keeps_depth(module, node)))
        elif node.type == "call":
            self.calls.made_by(module, node, depth)
        elif node.type in _ARITHMETIC and not depth:
            self.as_integers(module, node, "it also holds numbers that are computed as integers")
        elif node.type == "binary_operator" and field_text(node, "operator") in ("+", "-"):
            self._added(module, node, depth)
        elif node.type != "none":
            self.unreadable(module, node)

    def _listed(self, module: Module, display: Node, depth: int) -> None:
        for element in parts(display):
            self.link(module, element, depth - 1)

    def _keeps_depth(self, module: Module, subscript: Node) -> bool:
        """A slice is a container still, and a vector's lane is a code."""
        holder = child(subscript, "value")
        is_vector = self.index.type_of(module, holder).name in ("SIMD", "Scalar")
        is_vector |= self.group.values.get(holder.id) == 0
        return is_vector or any(value.type == "slice" for _, value in arguments(subscript))

    def _is_constant(self, module: Module, node: Node) -> bool:
        """Take in a constant, which is to become the value that it encodes."""
        named = self.index.entity_of(module, node)
        if node.type not in ("integer", "call", *_ARITHMETIC) and not isinstance(named, Symbol):
            return False
        if isinstance(named, Symbol) and named.kind != "constant":
            return False
        code = integer_of(self.index, module, node)
        if code is None:
            return False
        if hangs_on_a_switch(self.index, module, node):
            why = f"the value of `{text(node)[:40]}` hangs on a switch"
            self.group.block(Obstacle.UNREADABLE, module, node, why)
        self.group.change(Spot("constant", module, node, code=code))
        return True

    def _keep_names(self) -> None:
        """A named constant changes where it is declared, if the group has all of its uses."""
        spots = self.group.spots
        constants = [spot for spot in spots.values() if spot.kind == "constant"]
        codes = {self.index.entity_of(spot.module, spot.node): spot.code for spot in constants}
        for named, code in codes.items():
            if not isinstance(named, Symbol) or named.owner:
                continue
            keys = [("constant", use.id) for _, use in found.uses_of(self.index, named)]
            if keys and all(key in spots for key in keys):
                for key in keys:
                    del spots[key]
                module = named.module
                self.group.change(Spot("constant", module, child(named.node, "right"), code=code))
                if declared := named.node.child_by_field_name("type"):
                    self.retype(module, spelled_type(self.index, module, declared), 0, declared)

    def _named(self, module: Module, node: Node, depth: int) -> None:
        symbol = self.index.entity_of(module, node)
        if isinstance(symbol, Symbol) and symbol.kind in ("variable", "argument"):
            self.join(symbol, depth)
        elif symbol is None and field_text(node, "attribute") in stdlib.POINTER_FIELDS:
            self.link(module, child(node, "object"), depth)
        else:
            self.unreadable(module, node)

    def _taken_by(self, module: Module, node: Node, depth: int) -> None:
        above, end = parent(node), self.ends.inline.get(node.id)
        role = next((f for f in _ROLES if above.child_by_field_name(f) == node), "")
        if end and not end.codec.encodes:
            self.ends_at(end, module, node, None)
        elif role == "condition" or above.type in ("not_operator", "boolean_operator"):
            if not depth:
                self.as_integers(module, above, "a code is tested as an integer")
            elif not _is_only_tested(node):
                self.unreadable(module, above)
        elif above.type in (*_TRANSPARENT, "conditional_expression"):
            self.link(module, above, depth)
        elif above.type == "list" or _is_list_comprehension(above):
            self.link(module, above, depth + 1)
        elif above.type in _DECLARING:
            self._assigned(module, above, node, depth)
        elif above.type == "return_statement":
            self._returned(module, node, depth)
        elif above.type in ("for_statement", "for_clause", "with_item") and role != "left":
            self._bound(module, above, depth - (above.type != "with_item"))
        elif above.type == "subscript" and not self.index.call_of(module, above):
            self.link(module, above, depth - (not self._keeps_depth(module, above)))
        elif above.type == "attribute":
            self.calls.member(module, above, depth)
        elif (holder := _bracket_around(node)) and holder.type == "arguments":
            self.calls.argument(module, parent(holder), node, depth)
        elif holder or above.type in ("comparison", *_ARITHMETIC):
            self._computed(module, above, depth)
        elif above.type == "formal":
            self._join_name(module, child(above, "name"), depth, child(above, "name"))
        elif above.type != "expression_statement":
            self.unreadable(module, above)

    def _assigned(self, module: Module, statement: Node, node: Node, depth: int) -> None:
        left, right = child(statement, "left"), statement.child_by_field_name("right")
        if statement.type == "constant_declaration" or parent(statement).type in _DECLARING:
            self.unreadable(module, statement)
        elif node == left and right:
            self.link(module, right, depth)
        elif statement.type == "variable_declaration":
            self._join_name(module, left, depth, left)
        elif text(left) != "_":
            self.link(module, left, depth)

    def _returned(self, module: Module, node: Node, depth: int) -> None:
        function = self.index.function_around(module, node)
        assert function
        self.join(function, depth)

    def _bound(self, module: Module, binder: Node, depth: int) -> None:
        left = found.element_of(binder) or binder.child_by_field_name("left")
        name = parts(left)[0] if left and left.type == "binding" else left
        if name and text(name) != "_":
            self._join_name(module, name, depth, name)

    def _computed(self, module: Module, above: Node, depth: int) -> None:
        operator = field_text(above, "operator")
        if not depth:
            how = "compared" if above.type == "comparison" else "computed with"
            how = "masked" if operator.startswith("&") else how if operator else "used as an index"
            self.as_integers(module, above, f"its codes are {how} as integers")
        elif operator in ("+", "-", "+=", "-=") and above.type != "unary_operator":
            self._added(module, above, depth)
        elif field_text(above, "right") != "None":
            if operator in ("in", "not in"):
                self.as_integers(module, above, f"`{operator}` takes its codes for integers")
            else:
                self.unreadable(module, above)

    def _added(self, module: Module, operation: Node, depth: int) -> None:
        """`pointer + offset` gives the same codes, and `list + list` joins two containers."""
        left, right = child(operation, "left"), child(operation, "right")
        self.link(module, left, depth)
        if operation.type == "binary_operator":
            self.link(module, operation, depth)
        if may_be_tensor(self.index, module, left):
            self.group.block_if_tensors(module, operation, "this may add to a tensor's elements")
        first, second = (self.index.type_of(module, side).name for side in (left, right))
        if second in stdlib.POINTERS or (first not in stdlib.POINTERS and second not in NUMBERS):
            self.link(module, right, depth)


_ROLES = ("condition", "left", "right")


def _is_only_tested(node: Node) -> bool:
    """`a or b` gives one of its operands, unless it stands in a test."""
    while parent(node).type in ("boolean_operator", "parenthesized_expression"):
        node = parent(node)
    above = parent(node)
    return above.type == "not_operator" or above.child_by_field_name("condition") == node


def _is_list_comprehension(node: Node) -> bool:
    return node.type == "comprehension" and text(node).startswith("[")


def _bracket_around(node: Node) -> Node | None:
    """Return the list of arguments or of indices that a value stands in."""
    above = parent(node)
    above = parent(above) if above.type in ("keyword_argument", "slice") else above
    return above if above.type in ("arguments", "indices") else None
