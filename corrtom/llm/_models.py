"""A model on a server, and a request to it."""

import hashlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from corrtom._core.exceptions import InputError
from corrtom._core.extras import required
from corrtom.llm._answers import AnswerFormat
from corrtom.llm._replies import Failure, Reply
from corrtom.llm._retries import Backoff

_TIMEOUT_SECONDS = 1800.0
_USAGE = re.compile(r'"usage"\s*:\s*{.*?(_tokens|cost)"\s*:\s*[0.]*[1-9]', re.DOTALL)


@dataclass(frozen=True)
class Settings:
    system: str | None
    form: AnswerFormat
    effort: str | None
    temperature: float | None
    max_tokens: int


class BatchResults(NamedTuple):
    """A batch that has ended."""

    results: dict[str, Reply | Failure]
    # What became of requests with no result; None if they may have been answered and paid for.
    rest: Failure | None


@dataclass(eq=False)
class Model(ABC):
    provider: ClassVar[str]
    client_class: ClassVar[str]

    name: str
    settings: Settings
    base_url: str | None
    max_retries: int
    # Set once the server has turned down the usual form of a request.
    uses_fallback: bool = False

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @cached_property
    def url(self) -> str | None:
        return self.base_url or os.environ.get(f"{self.provider.upper()}_BASE_URL") or None

    @cached_property
    def server(self) -> str | None:
        """The address, without any part that could hold a secret."""
        try:
            parts = urlsplit(self.url or "")
        except ValueError as error:
            raise InputError(f"The address for {self} is malformed: {error}.") from None
        return f"{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}" if self.url else None

    @cached_property
    def sdk(self) -> Any:
        return required(self.provider, "llm")

    @cached_property
    def client(self) -> Any:
        variable = f"{self.provider.upper()}_API_KEY"
        key = os.environ.get(variable)
        if not key and not self.url:
            raise InputError(
                f"Set {variable} to your key, or pass base_url for a server of your own."
            )
        make = getattr(self.sdk, self.client_class)
        options = {"max_retries": self.max_retries, "timeout": _TIMEOUT_SECONDS}
        try:
            return make(api_key=key or "none", base_url=self.url, **options)
        except Exception as error:  # the SDK's HTTP library has its own, such as for a bad port
            raise InputError(f"{self} cannot be asked at {self.server}: {error}.") from None

    @cached_property
    def single_try(self) -> Any:
        """For calls that cost money: the SDK would repeat one whose reply was lost on the way."""
        return self.client.with_options(max_retries=0)

    @cached_property
    def backoff(self) -> Backoff:
        return Backoff(str(self), self.max_retries)

    @cached_property
    def sent_schema(self) -> Any:
        """A user's schema as the SDK adapts it. Replies are still checked against the original."""
        form = self.settings.form
        if form.schema and not form.allowed and not _has_open_object(form.schema):
            with suppress(ValueError, TypeError, LookupError):  # then the server is the judge
                return self.adapted(json.loads(json.dumps(form.schema)))
        return form.schema

    def identity(self, prompt: str) -> dict[str, Any]:
        """What is asked, whatever form the server needs it in. A store's keys are hashes of this."""
        return self.usual_body(prompt, self.settings.form.schema)

    def falls_back_after(self, failure: Failure) -> bool:
        """Whether the fallback form of request would avoid this failure; it is used from now on."""
        is_about_form = failure.is_rejection and failure.had_no_effect and not failure.blames_prompt
        is_avoidable = is_about_form and self.needs_fallback(failure.reason)
        self.uses_fallback |= is_avoidable
        return is_avoidable

    def failure(self, reason: Any, code: Any = None, **facts: Any) -> Failure:
        text, key = str(reason), self.client.api_key
        text = text.replace(key, "[key]") if len(key) > 4 else text
        return Failure(text, code if isinstance(code, int) else None, **facts)

    def ask(self, prompt: str) -> Reply:
        with self.calling():
            response = self.post(prompt)
            result = self.result(response.json())
        if isinstance(result, Failure):  # a gateway may report an error under status 200
            raise self._with_advice(replace(result, is_billable=not result.had_no_effect), response)
        return result

    def _with_advice(self, failure: Failure, response: Any) -> Failure:
        return replace(
            failure,
            is_billable=failure.is_billable or bool(_USAGE.search(response.text)),
            retry_after=self.client._parse_retry_after_header(response.headers),
            should_retry={"true": True, "false": False}.get(response.headers.get("x-should-retry")),
        )

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Whatever goes wrong in a call is raised as a Failure."""
        try:
            yield
        except Failure:
            raise
        except self.sdk.APIStatusError as error:
            # The body, since an SDK's own message may leave out the error's type and code.
            reason = f"HTTP {error.status_code}: {error.body or error}"
            raise self._with_advice(
                self.failure(reason, error.status_code), error.response
            ) from None
        except self.sdk.APIConnectionError as error:
            cause = error.__cause__ or error
            reason = f"No answer from {self.server or self.provider}: {error} {cause!r}"
            is_unsent = type(cause).__name__ in ("ConnectError", "ConnectTimeout")
            raise self.failure(reason, is_unsent=is_unsent) from None
        except Exception as error:  # a strange or broken-off body can raise anything
            reason = f"The server's reply is not in the provider's format: {error!r}"
            raise self.failure(reason, is_malformed=True) from None

    @abstractmethod
    def usual_body(self, prompt: str, schema: Any) -> dict[str, Any]:
        """A change here changes the store's keys, and needs a migration."""

    @abstractmethod
    def body(self, prompt: str) -> dict[str, Any]:
        """What is sent."""

    @abstractmethod
    def adapted(self, schema: dict[str, Any]) -> Any: ...

    @abstractmethod
    def needs_fallback(self, reason: str) -> bool: ...

    @abstractmethod
    def post(self, prompt: str) -> Any:
        """The HTTP response, after one try."""

    @abstractmethod
    def result(self, body: dict[str, Any]) -> Reply | Failure: ...

    @abstractmethod
    def stage(self, prompts: dict[str, str]) -> str:
        """Do the free part of making a batch, and give a tag by which `find` would know it."""

    @abstractmethod
    def submit(self, tag: str, prompts: dict[str, str]) -> str:
        """Create the batch and give its id. Tried once, since a retry could make another."""

    @abstractmethod
    def find(self, tag: str, keys: Collection[str], others: set[str]) -> str | None:
        """The id of a batch whose creation went unanswered; None if it is too soon to tell.

        `others` holds batches known not to be it. If there is none, the failure is NOT_LISTED.
        """

    @abstractmethod
    def collect(self, batch: str) -> BatchResults | None:
        """None until the batch has ended."""


NOT_LISTED = "the server never confirmed it, and does not list it."
# The status for a request that its batch never ran: the fault passes, and is not charged for.
NOT_RUN = 503
# How far back in an account's batches `find` looks.
MOST_LISTED = 2000


@dataclass(frozen=True)
class Request:
    model: Model
    prompt: str
    # Which sample, and which of the targets that have this very prompt: each gets its own reply.
    draw: tuple[int, int]

    @property
    def text(self) -> str:
        place = {"provider": self.model.provider, "server": self.model.server}
        return json.dumps({**place, "body": self.model.identity(self.prompt), "draw": self.draw})

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _has_open_object(schema: Any) -> bool:
    """One that names no properties, which both SDKs would narrow to the empty object."""
    if isinstance(schema, Mapping):
        is_open = schema.get("type") == "object" and "properties" not in schema
        return is_open or _has_open_object(list(schema.values()))
    return isinstance(schema, list) and any(map(_has_open_object, schema))
