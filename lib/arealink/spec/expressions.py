"""The arithmetic by which a source derives a column from others. simpleeval evaluates it, on whole columns."""

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

from simpleeval import SimpleEval

FUNCTIONS = ("coalesce", "year", "round", "floor", "abs", "column")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
}
MAX_LENGTH = 500


def columns_of(expression: str) -> list[str]:
    """The columns that an expression reads, or a ValueError that says what it may hold."""
    try:
        return list(dict.fromkeys(_columns(ast.parse(expression.strip()[: MAX_LENGTH + 1], mode="eval").body)))
    except SyntaxError:
        allowed = f'columns, numbers, + - * /, and {", ".join(FUNCTIONS)}, as in year(column("seen on")) - age'
        raise ValueError(f'"{expression[:60]}" is not an expression. It may have {allowed}') from None


def _columns(node: ast.expr) -> list[str]:
    match node:
        case (
            ast.Name(id=name) | ast.Call(func=ast.Name(id="column"), args=[ast.Constant(value=str(name))], keywords=[])
        ):
            return [name]
        case ast.Constant(value=int() | float()):
            return []
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _columns(left) + _columns(right)
        case (
            ast.UnaryOp(op=ast.USub(), operand=operand)
            | ast.Call(func=ast.Name(id="round" | "floor" | "abs"), args=[operand], keywords=[])
        ):
            return _columns(operand)
        case ast.Call(
            func=ast.Name(id="year"), args=[ast.Name() | ast.Call(func=ast.Name(id="column")) as operand], keywords=[]
        ):
            return _columns(operand)
        case ast.Call(func=ast.Name(id="coalesce"), args=[_, *_] as operands, keywords=[]):
            return [name for operand in operands for name in _columns(operand)]
    raise SyntaxError


def evaluate(expression: str, columns: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]]) -> Any:
    return SimpleEval(_OPERATORS, {**functions, "column": columns.__getitem__}, columns).eval(expression.strip())
