"""The ways in which Python code is weakened: a condition, a boundary, a constant, a call or a statement."""

import ast
import copy
import re
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

_LOOSER = 1000
_BOUNDARIES: dict[type[ast.cmpop], ast.cmpop] = {
    ast.Lt: ast.LtE(),
    ast.LtE: ast.Lt(),
    ast.Gt: ast.GtE(),
    ast.GtE: ast.Gt(),
}
_LOOKALIKES = {
    **{"any": "all", "all": "any", "min": "max", "max": "min"},
    **{"fullmatch": "match", "search": "match", "realpath": "abspath", "resolve": "absolute"},
}
_REPORTS = re.compile(r"(^|[._])(log|logger|logging|warnings)\.\w+$|(^|[._])(warn|warning)$", re.IGNORECASE)
_NOT_BEHAVIOUR = ("annotation", "returns", "decorator_list", "pattern", "msg")
_Node = TypeVar("_Node", bound=ast.AST)


class Weakening(NamedTuple):
    kind: str
    node: ast.expr | ast.stmt
    variant: object
    """Tells the weakenings of one node apart, in the same way on every version of Python."""
    text: str


class Weakener:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
        names = (alias.asname or alias.name.partition(".")[0] for node in imports for alias in node.names)
        self._namespaces = {"self", "cls", *names}

    def weakenings(self) -> Iterator[Weakening]:
        return self._visit(self._tree, self._tree, is_tested=False)

    def _visit(self, node: ast.AST, parent: ast.AST, *, is_tested: bool) -> Iterator[Weakening]:
        """`is_tested` says that only the truth of the node's value matters."""
        if _only_reports(node):
            return
        yield from _conditions(node)
        if isinstance(node, ast.Call):
            yield from self._calls(node, keeps_a_value=not is_tested and not isinstance(parent, ast.Expr))
        elif isinstance(node, ast.stmt):
            yield from _statements(node, parent)
        elif not (isinstance(node, ast.Constant) and _is_list_of_values(parent)):
            yield from _constants(node)
        # Before Python 3.12 the parts of an f-string have no reliable position.
        if isinstance(node, ast.Raise | ast.JoinedStr):
            return
        passes_on = isinstance(node, ast.BoolOp) and is_tested
        passes_on |= isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        for name, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST) and name not in _NOT_BEHAVIOUR:
                    yield from self._visit(child, node, is_tested=passes_on or name in ("test", "ifs"))

    def _calls(self, call: ast.Call, *, keeps_a_value: bool) -> Iterator[Weakening]:
        function = call.func
        field = "attr" if isinstance(function, ast.Attribute) else "id"
        if lookalike := _LOOKALIKES.get(getattr(function, field, "")):
            yield _weakening("call", call, lookalike, _with(call, func=_with(function, **{field: lookalike})))
        if not keeps_a_value:
            return
        if isinstance(function, ast.Attribute) and not self._is_namespace(function.value):
            yield _weakening("call", call, "receiver", function.value)
        elif call.args and not isinstance(call.args[0], ast.Starred) and ast.unparse(function) != "len":
            yield _weakening("call", call, "argument", call.args[0])

    def _is_namespace(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls"):
            node = node.value
        return isinstance(node, ast.Name) and node.id in self._namespaces


def _only_reports(node: ast.AST) -> bool:
    """A docstring, a log line or a warning."""
    match node:
        case ast.Expr(value=ast.Constant()):
            return True
        case ast.Expr(value=ast.Call(func=function)):
            return bool(_REPORTS.search(ast.unparse(function)))
    return False


def _conditions(node: ast.AST) -> Iterator[Weakening]:
    match node:
        case ast.If(test=test) | ast.IfExp(test=test):
            yield from (Weakening("condition", test, value, str(value)) for value in (False, True))
        case ast.While(test=test):
            yield Weakening("condition", test, False, "False")
        case ast.comprehension(ifs=tests):
            yield from (Weakening("condition", test, True, "True") for test in tests)
        case ast.BoolOp(values=values):
            for index in range(len(values)):
                yield _weakening("condition", node, index, _with(node, values=_without(values, index)))
        case ast.Compare(ops=operators):
            for index, operator in enumerate(operators):
                if other := _BOUNDARIES.get(type(operator)):
                    shifted = [*operators[:index], other, *operators[index + 1 :]]
                    yield _weakening("boundary", node, index, _with(node, ops=shifted))


def _constants(node: ast.AST) -> Iterator[Weakening]:
    match node:
        case ast.Constant(value=bool(value)):
            yield Weakening("constant", node, "other", str(not value))
        case ast.Constant(value=int(number) | float(number)):
            yield Weakening("constant", node, "larger", str(number + 1 if number <= 1 else number * _LOOSER))
        # A name, such as a key or an encoding, only crashes the code when it is misspelt.
        case ast.Constant(value=str(text) | bytes(text)) if (
            text and not ascii(text).strip("b'").isidentifier()
        ):
            yield Weakening("constant", node, "shorter", ascii(text[:-1]))
        case ast.Tuple(elts=values) | ast.List(elts=values) | ast.Set(elts=values) if _is_list_of_values(
            node
        ):
            for index in range(len(values)):
                yield _weakening("constant", node, index, _with(node, elts=_without(values, index)))


def _is_list_of_values(node: ast.AST) -> bool:
    if not isinstance(node, ast.Tuple | ast.List | ast.Set) or len(node.elts) < 2:
        return False
    is_read = isinstance(node, ast.Set) or isinstance(node.ctx, ast.Load)
    return is_read and all(isinstance(one, ast.Constant | ast.Name | ast.Attribute) for one in node.elts)


def _statements(node: ast.stmt, parent: ast.AST) -> Iterator[Weakening]:
    if isinstance(parent, ast.If) and parent.body == [node] and not parent.orelse:
        return  # The same as a condition that is never true.
    match node:
        case ast.Expr(value=ast.Call() | ast.Await()):
            yield Weakening("call", node, "removed", "pass")
        case ast.Raise() | ast.Assert() | ast.Delete() | ast.AugAssign() | ast.Break() | ast.Continue():
            yield Weakening("statement", node, "removed", "pass")
        case ast.Assign(targets=[ast.Attribute() | ast.Subscript()]):
            yield Weakening("statement", node, "removed", "pass")


def _weakening(kind: str, node: ast.expr, variant: object, replacement: ast.expr) -> Weakening:
    return Weakening(kind, node, variant, ast.unparse(replacement))


def _with(node: _Node, **fields: object) -> _Node:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _without(values: list[ast.expr], index: int) -> list[ast.expr]:
    return [*values[:index], *values[index + 1 :]]
