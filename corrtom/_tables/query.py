"""Queries: pandas expressions in which a value matches a label however either is spelled.

pandas holds that 3 is not '3' and True is not 'TRUE', so `level != '3'` would keep every row.
Tests of equality are therefore answered here, and the rest is left to pandas.
"""

import ast
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from corrtom._core.exceptions import InputError
from corrtom._core.types import BoolArray
from corrtom._core.wording import label_text, listing, quoted
from corrtom._tables.columns import find_column, folded
from corrtom._tables.labels import NA_SPELLINGS, answer_label, encode, same_text
from corrtom._tables.numbers import number_column

# Quoted text, and what pandas adds to Python: `headers`, @variables, and & and | as words.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|@(?=[^\W\d])|[&|]""")
_VARIABLE = "_at_sign_"
_HEADER = "_header_"
_COLLECTIONS = list | tuple | set | frozenset | pd.Index


@dataclass(frozen=True)
class Rows:
    """What a query runs on. Columns are fetched only when mentioned."""

    n_rows: int
    headers: Sequence[Hashable]
    column: Callable[[Hashable], pd.Series]
    # Names as they are printed, such as "model/reader", where those are not the column's own.
    printed: Callable[[Hashable], pd.Series | None] = lambda header: None


@dataclass(frozen=True)
class Query:
    text: str
    tree: ast.expr
    scope: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, scope: Mapping[str, Any]) -> "Query":
        try:
            tree = ast.parse(_TOKEN.sub(_as_python, text).strip(), mode="eval")
        except (SyntaxError, TypeError, ValueError) as error:
            raise InputError(
                f"The query {text!r} cannot be evaluated: {getattr(error, 'msg', error)}. Write it "
                "as in \"model == 'a'\", with a header that has spaces in `backticks`."
            ) from None
        return cls(text, tree.body, scope)

    def words(self) -> set[str]:
        """The folded names that could be headers."""
        return {folded(word) for word in map(_word, ast.walk(self.tree)) if word is not None}

    def split(self, is_first: Callable[["Query"], bool]) -> list["Query | None"]:
        """Of the conditions that `and` joins, those that pass a test, and the rest."""
        is_joined = isinstance(self.tree, ast.BoolOp) and isinstance(self.tree.op, ast.And)
        trees = self.tree.values if is_joined else [self.tree]  # type: ignore[attr-defined]
        first = [tree for tree in trees if is_first(replace(self, tree=tree))]
        rest = [tree for tree in trees if tree not in first]
        return [replace(self, tree=ast.BoolOp(ast.And(), x)) if x else None for x in (first, rest)]

    def matches(self, rows: Rows) -> BoolArray:
        binder = _Binder(rows, self.scope)
        bound = ast.unparse(binder.visit(ast.parse(ast.unparse(self.tree), mode="eval")))
        frame = pd.DataFrame(binder.columns, index=pd.RangeIndex(rows.n_rows))
        try:
            keep = frame.eval(
                bound.replace(_VARIABLE, "@"),
                local_dict=dict(self.scope),
                global_dict={},
                engine="python",
            )
        except Exception as error:  # pandas passes on whatever the expression raises
            raise InputError(
                f"The query {self.text!r} cannot be evaluated: {error}. Put text in quotes, as in "
                f"\"model == 'a'\". The columns are {listing(rows.headers, 20)}."
            ) from None
        if not isinstance(keep, pd.Series) or not pd.api.types.is_bool_dtype(keep):
            raise InputError(f"The query {self.text!r} must be true or false for each row.")
        return keep.to_numpy(bool, na_value=False)


def decoded(column: pd.Series) -> pd.Series:
    """A categorical column as plain values."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    values = column.cat.categories.array.take(column.cat.codes.to_numpy(), allow_fill=True)
    return pd.Series(values, index=column.index, name=column.name)


class _Binder(ast.NodeTransformer):
    """Replaces each header, and each test of one against values, by a column in `columns`."""

    def __init__(self, rows: Rows, scope: Mapping[str, Any]) -> None:
        self.rows = rows
        self.scope = scope
        self.columns: dict[str, Any] = {}

    def visit_Name(self, node: ast.Name) -> ast.AST:
        header = self._header(node)
        if header is None:
            return node
        return self._bound(decoded(self.rows.column(header)).array)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        operator, *others = node.ops
        if others or not isinstance(operator, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
            return self._ordered(node)
        left, right = node.left, node.comparators[0]
        for name, other in (left, right), (right, left):
            if (is_among := self._is_among(name, other)) is not None:
                return self._bound(is_among ^ isinstance(operator, ast.NotEq | ast.NotIn))
        self._check_comparable(self._header(left), self._header(right))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        method = node.func
        if isinstance(method, ast.Attribute) and method.attr in ("isin", "eq", "ne") and node.args:
            is_among = self._is_among(method.value, node.args[0])
            if is_among is not None:
                return self._bound(is_among ^ (method.attr == "ne"))
        return self.generic_visit(node)

    def _ordered(self, node: ast.Compare) -> ast.AST:
        """A column that is ranked against a number is numbers, even if it was saved as text."""
        sides = [node.left, *node.comparators]
        values = [value for side in sides for value in self._values(side) or []]
        if not values or any(isinstance(value, str) for value in values):
            return self.generic_visit(node)
        left, *rest = (self._numbers(side) for side in sides)
        return ast.Compare(left, node.ops, rest)

    def _numbers(self, node: ast.expr) -> Any:
        header = self._header(node)
        column = None if header is None else decoded(self.rows.column(header))
        if column is None or column.dtype.kind != "O":
            return self.visit(node)
        numbers = number_column(column.rename(header))
        others = encode(column[np.isnan(numbers)]).without(NA_SPELLINGS).labels
        if others.size:
            raise InputError(
                f"The query ranks {quoted(header)} against a number, but it holds "
                f"{quoted(others[0])}, which is none."
            )
        return self._bound(numbers)

    def _bound(self, values: Any) -> ast.Name:
        name = f"column_{len(self.columns)}_"
        self.columns[name] = values
        return ast.Name(name, ast.Load())

    def _header(self, node: ast.AST) -> Hashable | None:
        word = _word(node)
        if word is None:
            return None
        is_quoted = isinstance(node, ast.Name) and node.id.startswith(_HEADER)
        if is_quoted or folded(word) in map(folded, self.rows.headers):
            return find_column(self.rows.headers, word, "query")
        return None

    def _values(self, node: ast.expr) -> list[Any] | None:
        """The texts and numbers that a node states, if that is all it does."""
        if isinstance(node, ast.Name) and node.id.startswith(_VARIABLE):
            value = self.scope.get(node.id.removeprefix(_VARIABLE))
        else:
            try:
                value = ast.literal_eval(node)
            except (ValueError, TypeError):
                return None
        values = list(value) if isinstance(value, _COLLECTIONS) else [value]
        return values if all(_kind(x) and x == x for x in values) else None

    def _is_among(self, name: ast.expr, other: ast.expr) -> BoolArray | None:
        header, values = self._header(name), self._values(other)
        if header is None or values is None:
            return None
        column = self.rows.column(header)
        if column.dtype.kind in "mM":
            return None
        try:
            is_among, mistyped = _matched(column, values)
        except TypeError:  # its cells are lists or objects
            return None
        if (printed := self.rows.printed(header)) is not None:
            is_among = is_among | _matched(printed, values)[0]
        elif mistyped:
            raise InputError(
                f"The query compares {quoted(header)}, which holds {_kind(column.dropna().iloc[0])} "
                f"({listing(column.dropna().unique()[:4])}), with {mistyped[0]!r}, which no row "
                "could equal. Write the value as the column does, or find blanks with .isna()."
            )
        return is_among

    def _check_comparable(self, *headers: Hashable | None) -> None:
        if None in headers:
            return
        left, right = ({*map(_kind, self.rows.column(h).dropna().unique())} for h in headers)
        if left and right and not left & right:
            raise InputError(
                f"The query compares {quoted(headers[0])} with {quoted(headers[1])}, but one holds "
                "text and the other numbers, so they are never equal."
            )


def _as_python(match: re.Match[str]) -> str:
    token = match[0]
    if token.startswith("`"):
        return f" {_HEADER}{token[1:-1].encode().hex()} "
    return {"@": _VARIABLE, "&": " and ", "|": " or "}.get(token, token)


def _word(node: ast.AST) -> str | None:
    if not isinstance(node, ast.Name) or node.id.startswith(_VARIABLE):
        return None
    if node.id.startswith(_HEADER):
        return bytes.fromhex(node.id.removeprefix(_HEADER)).decode()
    return node.id


def _kind(value: Any) -> str | None:
    if isinstance(value, str):
        return "text"
    return "numbers or Booleans" if isinstance(value, Number | np.bool_) else None


def _matched(column: pd.Series, values: Iterable[Any]) -> tuple[BoolArray, list[Any]]:
    """The rows that hold one of the values; and the values of a kind that no row holds."""
    codes, distinct = pd.factorize(column)
    labels = [label_text(x) if isinstance(x, tuple) else x for x in distinct.tolist()]
    wanted = set(values)
    is_wanted = [label in wanted for label in labels]
    absent = wanted.difference(labels)
    if not absent or not labels:
        return np.array([*is_wanted, False])[codes], []
    # '1.10' is the number 1.1, but not the text '1.1'.
    texts = {same_text(x) for x in absent if isinstance(x, str)}
    numbers = {x for x in absent if not isinstance(x, str)}
    spelled = set(map(answer_label, texts))
    for position, label in enumerate(labels):
        if isinstance(label, str):
            is_wanted[position] |= same_text(label) in texts
            is_wanted[position] |= bool(numbers) and answer_label(label) in numbers
        else:
            is_wanted[position] |= label in spelled
    return np.array([*is_wanted, False])[codes], _mistyped(absent, labels)


def _mistyped(values: Iterable[Any], labels: list[Any]) -> list[Any]:
    kinds = set(map(_kind, labels))
    if kinds == {"text"}:
        numbers = [x for x in values if not isinstance(x, str)]
        could_match = numbers and any(not isinstance(answer_label(x), str) for x in labels)
        return [] if could_match else numbers
    if kinds == {_kind(0)}:
        return [x for x in values if isinstance(answer_label(x), str)]
    return []
