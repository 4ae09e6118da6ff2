"""The Chat Completions protocol and its batches, through OpenAI's SDK."""

import json
from collections.abc import Collection
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from corrtom.llm._models import MOST_LISTED, NOT_LISTED, NOT_RUN, BatchResults, Model, given
from corrtom.llm._replies import Failure, Reply, read_reply

_ROUTE = "/v1/chat/completions"
_OWN_HOSTS = ("api.openai.com", ".openai.azure.com")


class OpenAI(Model):
    provider = "openai"
    client_class = "OpenAI"

    def usual_body(self, prompt: str, schema: Any) -> dict[str, Any]:
        settings = self.settings
        turns = given(system=settings.system, user=prompt).items()
        form = {"name": "answer", "strict": True, "schema": schema}
        return given(
            model=self.name,
            max_completion_tokens=settings.max_tokens,
            messages=[{"role": role, "content": content} for role, content in turns],
            response_format=schema and {"type": "json_schema", "json_schema": form},
            reasoning_effort=settings.effort,
            temperature=settings.temperature,
        )

    def body(self, prompt: str) -> dict[str, Any]:
        """Other servers get the limit's older name, since some ignore the newer without a word."""
        body = self.usual_body(prompt, self.sent_schema)
        is_openai = not self.url or (urlsplit(self.url).hostname or "").endswith(_OWN_HOSTS)
        if not is_openai and not self.uses_fallback:
            body["max_tokens"] = body.pop("max_completion_tokens")
        return body

    def needs_fallback(self, reason: str) -> bool:
        """A gateway to OpenAI's reasoning models asks for the newer name."""
        return "max_tokens" in reason and "max_completion_tokens" in reason

    def adapted(self, schema: dict[str, Any]) -> Any:
        # The SDK offers its adaptation only for pydantic classes, so one stands in for the schema.
        members = {"model_json_schema": classmethod(lambda _class, **_options: schema)}
        stand_in = type("Answer", (self.sdk.BaseModel,), members)
        return self.sdk.pydantic_function_tool(stand_in)["function"]["parameters"]

    def post(self, prompt: str) -> Any:
        return self.single_try.chat.completions.with_raw_response.create(
            **self.body(prompt)
        ).http_response

    def stage(self, prompts: dict[str, str]) -> str:
        rows = (
            {"custom_id": key, "method": "POST", "url": _ROUTE, "body": self.body(text)}
            for key, text in prompts.items()
        )
        content = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
        return self.client.files.create(file=("requests.jsonl", content), purpose="batch").id

    def submit(self, tag: str, prompts: dict[str, str]) -> str:
        return self.single_try.batches.create(
            input_file_id=tag, endpoint=_ROUTE, completion_window="24h"
        ).id

    def find(self, tag: str, keys: Collection[str], others: set[str]) -> str:
        for batch in islice(self.client.batches.list(limit=100), MOST_LISTED):
            if batch.input_file_id == tag:
                return batch.id
        raise Failure(NOT_LISTED, 404)

    def collect(self, batch: str) -> BatchResults | None:
        found = self.client.batches.retrieve(batch)
        if found.status not in ("completed", "expired", "cancelled", "failed"):
            return None
        results = {
            row["custom_id"]: self._row_result(row)
            for file in filter(None, (found.error_file_id, found.output_file_id))
            for row in map(json.loads, filter(None, self._lines(file)))
        }
        n_replies = sum(isinstance(result, Reply) for result in results.values())
        if found.request_counts:
            is_short = n_replies < found.request_counts.completed
        else:
            is_short = found.status == "completed"
        if is_short:
            return BatchResults(results, None)
        # A batch that was refused whole has a reason, but no line for any request.
        if found.errors:
            return BatchResults(results, self.failure(found.errors.to_dict(warnings=False), 400))
        return BatchResults(
            results, Failure(f"The batch ended without it, as {found.status}.", NOT_RUN)
        )

    def _lines(self, file: str) -> list[bytes]:
        return self.client.files.content(file).content.splitlines()

    def _row_result(self, row: dict[str, Any]) -> Reply | Failure:
        response = row.get("response") or {}
        body = response.get("body") or {}
        if body.get("choices"):
            return self.result(body)
        was_not_run = "batch_expired" in str(row) or "batch_cancelled" in str(row)
        return self.failure(
            row.get("error") or body, NOT_RUN if was_not_run else response.get("status_code")
        )

    def result(self, body: dict[str, Any]) -> Reply | Failure:
        if not body.get("choices"):
            error = body["error"]
            return self.failure(error, error.get("code") if isinstance(error, dict) else None)
        choice, usage = body["choices"][0], body.get("usage") or {}
        message, has_error = choice.get("message") or {}, body.get("error") or choice.get("error")
        return read_reply(
            message.get("refusal") or message.get("content"),
            usage.get("prompt_tokens"),
            usage.get("completion_tokens"),
            choice.get("finish_reason") or ("error" if has_error else None),
            body.get("model"),
            is_refusal=bool(message.get("refusal")),
        )
