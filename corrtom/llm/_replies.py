"""What a server sent back: a reply, which is kept, or a failure, which is not."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from corrtom._core.wording import label_text

# Stop reasons, in the words of every server that we know. Any other is taken for a cut-off.
_STATUSES = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence", "eos", "eos_token", ""), "ok"),
    **dict.fromkeys(("refusal", "content_filter", "safety", "prohibited_content"), "refusal"),
    **dict.fromkeys(("recitation", "blocklist", "spii"), "refusal"),
    **dict.fromkeys(
        ("error", "abort", "aborted", "insufficient_system_resource", "schema_enforcement_failed"),
        "failed",
    ),
}
_NO_CREDIT = re.compile(
    r"insufficient_quota|spend_limit_|usage_limit_exceeded|credit_balance_exhausted"
    r"|credit balance is too low|API usage limits|billing_(error|hard_limit|not_active)"
)
_BAD_PROMPT = re.compile(
    r"moderation|flagged|content_(filter|policy)|invalid_prompt"
    r"|context_length_exceeded|prompt is too long|maximum (context|model) length"
    r"|exceed_context_size|exceeds the available context size|request too large",
    re.IGNORECASE,
)
# As in "Please retry in 21.8s", "try again in 1m30s" and "retryDelay: 43s".
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h)")
_STATED_DELAY = re.compile(
    rf"(?:retryDelay\W+|(?:retry|[Tt]ry again) (?:in|after) )((?:{_DURATION.pattern})+)"
)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
_PASSING_FAULTS = (409, 500, 502, 503, 529)
_LONGEST_REASON = 600


class Reply(NamedTuple):
    status: str
    text: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    reason: str | None = None
    # The model that answered, by the server's account.
    served_by: str | None = None

    @property
    def is_final(self) -> bool:
        return self.status in ("ok", "refusal", "truncated")


def read_reply(
    content: Any,
    input_tokens: Any,
    output_tokens: Any,
    reason: Any,
    served_by: Any = None,
    *,
    is_refusal: bool = False,
) -> Reply:
    """From a server's own values, or from a row that an earlier release stored."""
    text = _text(content)
    status = _STATUSES.get(str(reason or "").lower().partition(":")[0], "truncated")
    if is_refusal:
        status = "refusal"
    elif not (reason or text or output_tokens):
        status, reason = "failed", "The reply was empty."
    stop, name = None if reason is None else str(reason), str(served_by or "") or None
    return Reply(status, text, _count(input_tokens), _count(output_tokens), stop, name)


def _text(content: Any) -> str:
    """Content is text, or a list of parts, of which thinking is no part of the answer."""
    if isinstance(content, list):
        return "".join(map(_text, content))
    if isinstance(content, dict):
        return _text(content.get("text")) if content.get("type", "text") == "text" else ""
    return "" if content is None else str(content)


def _count(tokens: Any) -> int | None:
    return int(tokens) if isinstance(tokens, int | float) and 0 <= tokens < 2**53 else None


@dataclass(eq=False)
class Failure(Exception):
    """Why a call brought no reply."""

    reason: str
    # The HTTP status, if there was one.
    code: int | None = None
    # No connection was made, so nothing was sent.
    is_unsent: bool = False
    # Something answered, but not in the provider's format.
    is_malformed: bool = False
    # It reports usage, or came after the server had accepted the request.
    is_billable: bool = False
    # What its headers advise: the seconds to wait, and whether to retry at all.
    retry_after: float | None = None
    should_retry: bool | None = None
    # A rate limit that could not be waited out.
    is_lasting: bool = False

    def __str__(self) -> str:
        text = label_text(self.reason)
        return text if len(text) <= _LONGEST_REASON else f"{text[:_LONGEST_REASON]}..."

    @property
    def delay(self) -> float:
        """The seconds that the server asks us to wait, in a header or else in words; or 0."""
        stated = _STATED_DELAY.search(self.reason)
        parts = _DURATION.findall(stated[1] if stated else "")
        return max(0, self.retry_after or 0) or sum(float(n) * _SECONDS[unit] for n, unit in parts)

    @property
    def is_rejection(self) -> bool:
        """The server turned down this request, and would again."""
        exceeds_allowance = self.code == 429 and "Request too large" in self.reason
        return self.code in (400, 403, 413, 422) or exceeds_allowance

    @property
    def blames_prompt(self) -> bool:
        return self.is_rejection and bool(_BAD_PROMPT.search(self.reason))

    @property
    def is_rate_limit(self) -> bool:
        """OpenRouter's budget for calls in flight is one, though its status says to pay."""
        if self.code == 402:
            return bool(re.search("in.flight", self.reason))
        return self.code == 429 and not self.is_rejection and not self.is_fatal

    @property
    def is_fatal(self) -> bool:
        """The key, the credit, the model's name or the route: no other request would do better."""
        if self.code == 402:
            return not self.is_rate_limit
        lacks_credit = bool(_NO_CREDIT.search(self.reason)) and not self.blames_prompt
        return lacks_credit or self.code in (401, 404, 405)

    @property
    def had_no_effect(self) -> bool:
        """Certainly so. After a timeout or a server's fault, the work may have begun."""
        is_turned_down = self.code in {*range(400, 499), 529} - {408, 409} or self.is_fatal
        return self.is_unsent or (is_turned_down and not self.is_billable)

    @property
    def may_be_charged(self) -> bool:
        """A fault that a server owns up to is free. Behind a timeout, the model may have answered."""
        return self.is_billable or not (self.had_no_effect or self.code in _PASSING_FAULTS)

    @property
    def is_retryable(self) -> bool:
        is_passing = self.is_unsent or self.is_rate_limit or self.code in _PASSING_FAULTS
        is_advised = (
            is_passing and not self.is_fatal if self.should_retry is None else self.should_retry
        )
        return is_advised and not self.may_be_charged
