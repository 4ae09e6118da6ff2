"""How a run's requests have fared, and when that is a reason to stop."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from operator import not_
from typing import Any

from corrtom._core.exceptions import InputError
from corrtom._core.wording import counted
from corrtom.llm._models import Model, Request
from corrtom.llm._replies import Failure, Reply
from corrtom.llm._store import Store

# A model is failing after this many failures in a row, on this many prompts (or all there are).
_FAILURES, _PROMPTS = 8, 5

_MAY_BE_CHARGED = "It may have been charged for, and running again would ask it again."


def charge_warnings(reasons: Iterable[Any]) -> list[str]:
    count = sum(str(reason).endswith(_MAY_BE_CHARGED) for reason in reasons)
    warning = (
        f"{counted(count, 'failed call')} may have been charged for; running again pays again."
    )
    return [warning] if count else []


@dataclass
class Outcomes:
    store: Store
    n_prompts: int
    # The models with replies in the store to these prompts and settings, and with new ones.
    answered_before: set[Model] = field(default_factory=set)
    answered_now: set[Model] = field(default_factory=set)
    # By key, what to show for a request that has no reply in the store.
    unstored: dict[str, Reply] = field(default_factory=dict)
    failing: set[Model] = field(default_factory=set)
    last_failure: dict[Model, Failure] = field(default_factory=dict)
    # The prompts of each model's failures since its last answer.
    _streaks: dict[Model, list[str]] = field(default_factory=lambda: defaultdict(list))

    def missing(self, requests: list[Request]) -> list[Request]:
        """Those with no final reply in the store."""
        is_stored = [self.store.reply(request.key).is_final for request in requests]
        self.answered_before = {request.model for request in compress(requests, is_stored)}
        return list(compress(requests, map(not_, is_stored)))

    def replies(self, requests: list[Request]) -> list[Reply]:
        shown = dict.fromkeys(self.store.pending(), Reply("pending")) | self.unstored
        stored = ((request.key, self.store.reply(request.key)) for request in requests)
        return [reply if reply.is_final else shown.get(key, reply) for key, reply in stored]

    def record(self, request: Request, result: Reply | Failure) -> None:
        model = request.model
        if isinstance(result, Failure):
            self._failed(request, result, Reply("failed", reason=str(result)))
        elif result.status == "failed":
            self._failed(
                request, Failure(f"The server broke off: {str(result.reason).rstrip('.')}."), result
            )
        else:
            self.answered_now.add(model)
            self.failing.discard(model)
            self._streaks[model] = []

    def stop(self, model: Model, failure: Failure) -> InputError:
        message = f"{model} cannot be asked: {failure}"
        if self.answered_before or self.answered_now:
            message += (
                "\nThe replies so far are kept. Run again to resume, or with max_calls=0 to have "
                "them as they are."
            )
        return InputError(message)

    def charge_warnings(self) -> list[str]:
        return charge_warnings([reply.reason for reply in list(self.unstored.values())])

    def check_each_model_answered(self, asked: list[Request]) -> None:
        """One that has turned down all that it was ever asked is wrongly set up."""
        pending = self.store.pending()
        awaited = {request.model for request in asked if request.key in pending}
        excused = self.answered_before | self.answered_now | awaited
        for model, failure in self.last_failure.items():
            if failure.is_rejection and model not in excused:
                raise self.stop(model, failure)

    def _failed(self, request: Request, failure: Failure, shown: Reply) -> None:
        model = request.model
        warned = shown._replace(reason=f"{failure} {_MAY_BE_CHARGED}")
        self.unstored[request.key] = warned if failure.may_be_charged else shown
        self.last_failure[model] = failure
        if failure.is_fatal or failure.is_lasting or self._is_wrong_address(model, failure):
            raise self.stop(model, failure)
        if (
            model in self.failing
            or failure.blames_prompt
            or self._was_rejected_before(model, failure)
        ):
            return
        streak = self._streaks[model]
        streak.append(request.prompt)
        if len(streak) >= _FAILURES and len(set(streak)) >= min(_PROMPTS, self.n_prompts):
            self.failing.add(model)

    def _is_wrong_address(self, model: Model, failure: Failure) -> bool:
        if model in self.answered_now:
            return False
        return failure.is_unsent or (failure.is_malformed and model not in self.answered_before)

    def _was_rejected_before(self, model: Model, failure: Failure) -> bool:
        """A finished run leaves its rejected prompts, which the next one meets all in a row."""
        is_rerun = model in self.answered_before and model not in self.answered_now
        return is_rerun and failure.is_rejection and failure.code != 403
