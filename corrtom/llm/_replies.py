"""What a server sent back: a reply, which is kept, or a failure, which is not."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from corrtom._core.wording import label_text

# Stop reasons, in the words of every server that we know. Any other is taken for a cut-off.
_STATUSES = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence", "eos", "eos_token", ""), "ok"),
    **dict.fromkeys(("refusal", "content_filter"), "refusal"),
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
    r"|context_length_exceeded|prompt is too long",
    re.IGNORECASE,
)
_LONGEST_REASON = 600


class Reply(NamedTuple):
    status: str
    text: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    reason: str | None = None

    @property
    def is_final(self) -> bool:
        return self.status in ("ok", "refusal", "truncated")


def read_reply(
    content: Any, input_tokens: Any, output_tokens: Any, reason: Any, *, is_refusal: bool = False
) -> Reply:
    """From a server's own values, or from a row that an earlier release stored."""
    text = _text(content)
    status = _STATUSES.get(str(reason or "").lower(), "truncated")
    if is_refusal:
        status = "refusal"
    elif not (reason or text or output_tokens):
        status, reason = "failed", "The reply was empty."
    stop = None if reason is None else str(reason)
    return Reply(status, text, _count(input_tokens), _count(output_tokens), stop)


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
    # The seconds that the server asked us to wait.
    retry_after: float | None = None

    def __str__(self) -> str:
        text = label_text(self.reason)
        return text if len(text) <= _LONGEST_REASON else f"{text[:_LONGEST_REASON]}..."

    @property
    def is_rejection(self) -> bool:
        """The server turned down this request, and would again."""
        return self.code in (400, 403, 413, 422)

    @property
    def blames_prompt(self) -> bool:
        return self.is_rejection and bool(_BAD_PROMPT.search(self.reason))

    @property
    def is_fatal(self) -> bool:
        """The key, the credit, the model's name or the route: no other request would do better."""
        lacks_credit = bool(_NO_CREDIT.search(self.reason)) and not self.blames_prompt
        return lacks_credit or self.code in (401, 402, 404, 405)

    @property
    def is_free_to_retry(self) -> bool:
        """A passing fault that is not charged for. Behind a timeout, the model may have answered."""
        is_passing = self.code in (408, 409, 429, 500, 502, 503, 529)
        return self.is_unsent or (is_passing and not self.is_fatal)

    @property
    def had_no_effect(self) -> bool:
        """Certainly so. After a timeout or a server's fault, the work may have begun."""
        is_turned_down = self.is_rejection or self.is_fatal or self.code in (429, 529)
        return self.is_unsent or is_turned_down
