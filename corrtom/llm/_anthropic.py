"""The Messages protocol and its batches, through Anthropic's SDK."""

import json
import secrets
import time
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from corrtom._core.exceptions import InputError
from corrtom.llm._models import MOST_LISTED, NOT_LISTED, NOT_RUN, BatchResults, Model, given
from corrtom.llm._replies import Failure, Reply, read_reply

# How far this machine's clock may be ahead of the server's.
_CLOCK_SECONDS = 86_400
# A batch's results name a type of error where a single call has a status.
_CODES = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}


class Anthropic(Model):
    provider = "anthropic"
    client_class = "Anthropic"

    def usual_body(self, prompt: str, schema: Any) -> dict[str, Any]:
        settings = self.settings
        if settings.temperature is not None:
            raise InputError(
                "Anthropic's models take no temperature. Run the others apart to set it."
            )
        form = schema and {"type": "json_schema", "schema": schema}
        return given(
            model=self.name,
            max_tokens=settings.max_tokens,
            messages=[{"role": "user", "content": prompt}],
            system=settings.system,
            thinking=settings.effort and {"type": "adaptive"},
            output_config=given(format=form, effort=settings.effort) or None,
        )

    def body(self, prompt: str) -> dict[str, Any]:
        body = self.usual_body(prompt, self.sent_schema)
        if self.uses_fallback:
            del body["thinking"]
        return body

    def needs_fallback(self, reason: str) -> bool:
        """Older models take an effort, but have no adaptive thinking."""
        return bool(self.settings.effort) and "adaptive" in reason.lower()

    def adapted(self, schema: dict[str, Any]) -> Any:
        # The SDK knows only `$defs`, and would leave references to `definitions` dangling.
        return schema if "definitions" in schema else self.sdk.transform_schema(schema)

    def post(self, prompt: str) -> Any:
        return self.single_try.messages.with_raw_response.create(**self.body(prompt)).http_response

    def stage(self, prompts: dict[str, str]) -> str:
        return f"{int(time.time())} {len(prompts)} {secrets.token_hex(4)}"

    def submit(self, tag: str, prompts: dict[str, str]) -> str:
        requests = [{"custom_id": key, "params": self.body(text)} for key, text in prompts.items()]
        return self.single_try.messages.batches.create(requests=requests).id

    def find(self, tag: str, keys: Collection[str], others: set[str]) -> str | None:
        """A batch carries no mark of ours, so only its results can show that it is the one."""
        is_running, unanswered = False, None
        for batch in self._batches_like(tag, others):
            try:
                ended = self.collect(batch)
            except self.sdk.NotFoundError:  # it must not hide the ones after it
                continue
            if ended is None:
                is_running = True
            elif ended.results.keys().isdisjoint(keys):
                others.add(batch)
            elif any(isinstance(result, Reply) for result in ended.results.values()):
                return batch
            else:  # perhaps an earlier try at the same requests
                unanswered = unanswered or batch
        if not is_running and not unanswered:
            raise Failure(NOT_LISTED, 404)
        return None if is_running else unanswered

    def collect(self, batch: str) -> BatchResults | None:
        found = self.client.messages.batches.retrieve(batch)
        if found.processing_status != "ended":
            return None
        counts = found.request_counts
        if not found.results_url and counts and counts.succeeded == 0:
            return BatchResults(
                {}, self.failure(f"The batch ended with no answer: {counts.to_dict()}", NOT_RUN)
            )
        # The SDK's own `results` gives up if the address is left out, though the route is fixed.
        address = found.results_url or f"/v1/messages/batches/{batch}/results"
        rows = map(json.loads, filter(None, self.client.get(address, cast_to=bytes).splitlines()))
        return BatchResults(
            {row["custom_id"]: self._row_result(row["result"]) for row in rows}, None
        )

    def _batches_like(self, tag: str, others: set[str]) -> Iterator[str]:
        """Those of the right size and recent enough, newest first."""
        sent_at, size = map(int, tag.split()[:2])
        for batch in islice(self.client.messages.batches.list(limit=100), MOST_LISTED):
            if batch.created_at and batch.created_at.timestamp() < sent_at - _CLOCK_SECONDS:
                return
            counts = batch.request_counts
            is_same_size = not counts or sum(counts.to_dict().values()) == size
            if is_same_size and batch.id not in others and not batch.archived_at:
                yield batch.id

    def _row_result(self, result: dict[str, Any]) -> Reply | Failure:
        if result["type"] in ("expired", "canceled"):
            return Failure(f"The request was {result['type']} in its batch.", NOT_RUN)
        return self.result(result.get("message") or result["error"])

    def result(self, body: dict[str, Any]) -> Reply | Failure:
        if "content" not in body:
            return self.failure(body["error"], _CODES.get(body["error"].get("type"), 400))
        usage = body.get("usage") or {}
        tokens = usage.get("input_tokens"), usage.get("output_tokens")
        return read_reply(body["content"], *tokens, body.get("stop_reason"), body.get("model"))
