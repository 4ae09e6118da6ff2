"""The answer in a reply's text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from corrtom._core.exceptions import InputError
from corrtom._core.extras import required
from corrtom._core.wording import listing

_THINKING_STARTS = re.compile(r"<(?:think|thinking|thought)>|\[THINK\]")
_THINKING_ENDS = re.compile(r"</(?:think|thinking|thought)>|\[/THINK\]")
_FENCED = re.compile(r"```(?:[\w-]*[ \t\r]*\n|json(?=\s*[{\[]))?(.*)```", re.DOTALL)


@dataclass(frozen=True)
class AnswerFormat:
    schema: Mapping[str, Any] | None
    allowed: tuple[str, ...] = ()
    validator: Any = None
    field: str | None = None

    @classmethod
    def checked(cls, answers: Any, schema: Any, field: Any = None) -> "AnswerFormat":
        if answers is not None and schema is not None:
            raise InputError("Pass answers= or schema=, not both.")
        if answers is None and schema is None and field is None:
            return cls(None)
        if answers is not None and (isinstance(answers, str) or not len(answers)):
            raise InputError(f"answers must be a list, such as ['A', 'B']; got {answers!r}.")
        allowed = () if answers is None else tuple(map(str, answers))
        schema = choice_schema(["answer"], allowed) if allowed else schema
        enforced = {"type": "object"} if schema is None else schema
        library = required("jsonschema", "llm")
        try:
            library.Draft202012Validator.check_schema(enforced)
        except library.SchemaError as error:
            raise InputError(f"schema is not a JSON schema: {error.message}") from None
        fields = enforced.get("properties") if field is not None else None
        if not isinstance(field, str | None) or (fields and field not in fields):
            known = f", one of {listing(fields)}" if fields else ""
            raise InputError(
                f"field must be the name of a field of the reply{known}; got {field!r}."
            )
        return cls(schema, allowed, library.Draft202012Validator(enforced), field)

    def parsed(self, text: str) -> str | None:
        """None unless all that follows the thinking is an answer: none is picked out of prose."""
        if self.validator is None:
            return _after_thinking(text) or None
        # The whole text first, since an answer may itself quote a tag or a fence.
        answer = self._answer(text.strip())
        return self._answer(_unfenced(_after_thinking(text))) if answer is None else answer

    def _answer(self, text: str) -> str | None:
        if (label := _spelled_as(self.allowed, text)) is not None:
            return label
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return None
        if self.allowed and isinstance(value, str):
            return _spelled_as(self.allowed, value)
        if errors := list(self.validator.iter_errors(value)):
            value = _respelled(value, errors)
            if not self.validator.is_valid(value):
                return None
        properties = (self.schema or {}).get("properties", ())
        if self.field is not None:
            value = value.get(self.field) if isinstance(value, dict) else None
        elif isinstance(value, dict) and len(value) == len(properties) == 1:
            (value,) = value.values()
        return value if isinstance(value, str | None) else json.dumps(value, sort_keys=True)


def choice_schema(names: list[str], labels: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {name: {"type": "string", "enum": list(labels)} for name in names},
        "required": names,
        "additionalProperties": False,
    }


def _after_thinking(text: str) -> str:
    """Some servers put the opening tag in the prompt, so that a reply has only the closing one."""
    text = text.strip()
    while True:
        start, end = _THINKING_STARTS.search(text), _THINKING_ENDS.search(text)
        if end is None:
            return "" if start and start.start() == 0 else text
        if start and 0 < start.start() < end.start():  # an answer that speaks of the tags
            return text
        text = text[end.end() :].strip()


def _unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text)
    return fenced[1].strip() if fenced else text


def _spelled_as(labels: Iterable[Any], text: str) -> str | None:
    """The label that is this text, or else the only one that differs from it just in case."""
    alike = {x for x in labels if isinstance(x, str) and x.casefold() == text.casefold()}
    if text in alike:
        return text
    return alike.pop() if len(alike) == 1 else None


def _respelled(value: Any, errors: Iterable[Any]) -> Any:
    """With the schema's own capitals, which Claude does not always keep in an enum or a const."""
    offered: dict[tuple[Any, ...], list[Any]] = {}
    for path, labels in _missed_labels(errors):
        offered.setdefault((0, *path), []).extend(labels)
    root = [value]
    for (*parents, last), labels in offered.items():
        holder = reduce(getitem, parents, root)
        holder[last] = _spelled_as(labels, holder[last]) or holder[last]
    return root[0]


def _missed_labels(errors: Iterable[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Each place where a text is none of the labels allowed, and those labels."""
    for error in errors:
        is_value = "propertyNames" not in error.absolute_schema_path
        if error.validator in ("enum", "const") and isinstance(error.instance, str) and is_value:
            labels = error.validator_value
            yield error.absolute_path, labels if error.validator == "enum" else [labels]
        yield from _missed_labels(error.context)
