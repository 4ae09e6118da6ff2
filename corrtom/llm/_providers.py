"""The two providers' requests, replies and batches, through their own SDKs."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import urlsplit

from corrtom._core.exceptions import InputError
from corrtom._core.extras import required
from corrtom.llm._store import Reply

_TIMEOUT_SECONDS = 1800.0


@dataclass(frozen=True)
class Settings:
    system: str | None
    schema: Any
    effort: str | None
    temperature: float | None
    max_tokens: int


@dataclass(frozen=True)
class Provider:
    name: ClassVar[str]
    client_class: ClassVar[str]

    base_url: str | None
    max_retries: int

    @property
    def url(self) -> str | None:
        return self.base_url or os.environ.get(f"{self.name.upper()}_BASE_URL") or None

    @property
    def server(self) -> str | None:
        """The address, without any part that could hold a secret."""
        parts = urlsplit(self.url or "")
        return f"{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}" if self.url else None

    @cached_property
    def sdk(self) -> Any:
        return required(self.name, "llm")

    @cached_property
    def client(self) -> Any:
        key = os.environ.get(variable := f"{self.name.upper()}_API_KEY")
        if not key and not self.url:
            raise InputError(
                f"Set {variable} to your key, or pass base_url for a server of your own."
            )
        options = {
            "base_url": self.url,
            "max_retries": self.max_retries,
            "timeout": _TIMEOUT_SECONDS,
        }
        return getattr(self.sdk, self.client_class)(api_key=key or "none", **options)

    def failure(self, error: Any) -> Reply:
        reason, key = str(error), self.client.api_key
        return Reply("failed", reason=reason.replace(key, "[key]") if len(key) > 4 else reason)

    def body(self, model: str, prompt: str, settings: Settings) -> dict[str, Any]:
        """A store's keys are hashes of these, so a change here needs a migration."""
        raise NotImplementedError

    def ask(self, body: dict[str, Any]) -> Reply:
        raise NotImplementedError

    def submit(self, bodies: dict[str, Any]) -> str:
        raise NotImplementedError

    def collect(self, batch: str) -> dict[str, Reply] | None:
        """The replies by key, in any order; None until the batch has ended."""
        raise NotImplementedError


class Anthropic(Provider):
    name, client_class = "anthropic", "Anthropic"

    def body(self, model: str, prompt: str, settings: Settings) -> dict[str, Any]:
        if settings.temperature is not None:
            raise InputError(
                "Anthropic's models take no temperature. Run the others apart to set it."
            )
        form = settings.schema and {"type": "json_schema", "schema": settings.schema}
        return _given(
            model=model,
            max_tokens=settings.max_tokens,
            messages=[{"role": "user", "content": prompt}],
            system=settings.system,
            thinking=settings.effort and {"type": "adaptive"},
            output_config=_given(format=form, effort=settings.effort) or None,
        )

    def ask(self, body: dict[str, Any]) -> Reply:
        return self._reply(
            self.client.messages.with_raw_response.create(**body).http_response.json()
        )

    def submit(self, bodies: dict[str, Any]) -> str:
        requests = [{"custom_id": key, "params": body} for key, body in bodies.items()]
        return self.client.messages.batches.create(requests=requests).id

    def collect(self, batch: str) -> dict[str, Reply] | None:
        if self.client.messages.batches.retrieve(batch).processing_status != "ended":
            return None
        results = {
            x.custom_id: x.result.to_dict(warnings=False)
            for x in self.client.messages.batches.results(batch)
        }
        return {
            key: self._reply(x["message"])
            if "message" in x
            else self.failure(x.get("error", x["type"]))
            for key, x in results.items()
        }

    def _reply(self, message: dict[str, Any]) -> Reply:
        reason, usage = message.get("stop_reason"), message.get("usage") or {}
        status = "ok" if reason in ("end_turn", "stop_sequence") else "truncated"
        text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
        tokens = usage.get("input_tokens"), usage.get("output_tokens")
        return Reply("refusal" if reason == "refusal" else status, text, *tokens, reason)


class OpenAI(Provider):
    name, client_class = "openai", "OpenAI"
    _ROUTE = "/v1/chat/completions"

    def body(self, model: str, prompt: str, settings: Settings) -> dict[str, Any]:
        turns = _given(system=settings.system, user=prompt).items()
        form = {"name": "answer", "strict": True, "schema": settings.schema}
        return _given(
            model=model,
            max_completion_tokens=settings.max_tokens,
            messages=[{"role": role, "content": content} for role, content in turns],
            response_format=settings.schema and {"type": "json_schema", "json_schema": form},
            reasoning_effort=settings.effort,
            temperature=settings.temperature,
        )

    def ask(self, body: dict[str, Any]) -> Reply:
        return self._reply(
            self.client.chat.completions.with_raw_response.create(**body).http_response.json()
        )

    def submit(self, bodies: dict[str, Any]) -> str:
        rows = (
            {"custom_id": k, "method": "POST", "url": self._ROUTE, "body": x}
            for k, x in bodies.items()
        )
        content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        file = self.client.files.create(file=("requests.jsonl", content), purpose="batch")
        return self.client.batches.create(
            input_file_id=file.id, endpoint=self._ROUTE, completion_window="24h"
        ).id

    def collect(self, batch: str) -> dict[str, Reply] | None:
        found = self.client.batches.retrieve(batch)
        if found.status not in ("completed", "expired", "cancelled", "failed"):
            return None
        # A batch that was refused whole has a reason, but no line for any request.
        replies = {"": self.failure(found.errors.to_dict(warnings=False))} if found.errors else {}
        for file in filter(None, (found.error_file_id, found.output_file_id)):
            for row in map(json.loads, self.client.files.content(file).content.splitlines()):
                body = (row.get("response") or {}).get("body") or {}
                reply = (
                    self._reply(body)
                    if body.get("choices")
                    else self.failure(row.get("error") or body)
                )
                replies[row["custom_id"]] = reply
        return replies

    def _reply(self, completion: dict[str, Any]) -> Reply:
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        reason, message = choice.get("finish_reason"), choice["message"]
        status = "ok" if reason == "stop" else "truncated"
        status = "refusal" if reason == "content_filter" or message.get("refusal") else status
        tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
        return Reply(
            status, message.get("refusal") or message.get("content") or "", *tokens, reason
        )


PROVIDERS = {provider.name: provider for provider in (Anthropic, OpenAI)}


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
