"""The text that an expression of constants spells, found without running it."""

import ast
import base64
import codecs
from collections.abc import Callable

_MAX_CHARS = 10_000
_DECODERS: dict[str, Callable[[str], bytes]] = {
    "b64decode": base64.b64decode,
    "fromhex": bytes.fromhex,
    "unhexlify": bytes.fromhex,
}


def literal_text(node: ast.AST) -> str | None:
    """Bytes count as text."""
    try:
        return _fold(node)
    except (ValueError, OverflowError):
        return None


def _fold(node: ast.AST) -> str:
    """Raises `ValueError` for anything else."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=bytes(data)):
            return data.decode("latin-1")
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return _fold(left) + _fold(right)
        case ast.BinOp(left=left, op=ast.Mod(), right=right):
            return _filled(_fold(left), "%s", right.elts if isinstance(right, ast.Tuple) else [right])
        case ast.JoinedStr(values=parts):
            return "".join(map(_fold, parts))
        case ast.FormattedValue(value=value):
            return _fold(value)
        case ast.Subscript(value=value, slice=ast.Slice(lower=None, upper=None, step=ast.UnaryOp())):
            return _fold(value)[::-1]
        case ast.GeneratorExp(elt=part, generators=[loop]) | ast.ListComp(elt=part, generators=[loop]):
            if isinstance(part, ast.Call) and isinstance(part.func, ast.Name):
                return _call("map", None, [part.func, loop.iter])
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return _call(name, None, arguments)
        case ast.Call(func=ast.Attribute(value=owner, attr=name), args=arguments):
            return _call(name, owner, arguments)
    raise ValueError


def _call(name: str, owner: ast.expr | None, arguments: list[ast.expr]) -> str:
    match name, arguments:
        case "reversed", [text]:
            return _fold(text)[::-1]
        case "chr", [code]:
            return _character(code)
        case (("bytes" | "bytearray"), [ast.List(elts=codes) | ast.Tuple(elts=codes)]) | (
            "map",
            [ast.Name(id="chr"), ast.List(elts=codes) | ast.Tuple(elts=codes)],
        ):
            return "".join(map(_character, codes))
        case _, [encoded] if name in _DECODERS:
            return _DECODERS[name](_fold(encoded)).decode("latin-1")
        case (("decode" | "encode"), [text, ast.Constant(value="rot13" | "rot_13" | "rot-13")]):
            return codecs.decode(_fold(text), "rot13")
    if owner is None:
        raise ValueError
    text_owner = _fold(owner)
    match name, arguments:
        case (("decode" | "encode"), _):
            return text_owner
        case (("lower" | "upper"), []):
            return text_owner.lower() if name == "lower" else text_owner.upper()
        case "format", _:
            return _filled(text_owner, "{}", arguments)
        case "replace", [old, new] if len(text_owner) * len(filler := _fold(new)) <= _MAX_CHARS:
            return text_owner.replace(_fold(old), filler)
        case "join", [ast.List(elts=parts) | ast.Tuple(elts=parts)] if len(text_owner) <= 1:
            return text_owner.join(map(_fold, parts))
    raise ValueError


def _filled(template: str, gap: str, parts: list[ast.expr]) -> str:
    for part in parts:
        template = template.replace(gap, _fold(part), 1)
    return template


def _character(code: ast.expr) -> str:
    if isinstance(code, ast.Constant) and isinstance(code.value, int):
        return chr(code.value)
    raise ValueError
