"""A loopback stand-in for both providers. A prompt's first word says how it is answered.

A prompt "say [CONTENT, STOP_REASON]" gets just that reply, and "fail [CODE, MESSAGE]" that error.
"""

import contextlib
import http.server
import json
import random
import re
import threading
import time
from collections import Counter
from datetime import UTC, datetime

KEY = "dummy-key-0123456789"
# In place of a status code: close the connection without a word.
HANG_UP = 0


def say(content, reason="stop"):
    return f"say {json.dumps([content, reason])}"


def fail(code, message):
    return f"fail {json.dumps([code, message])}"


def error(status, message, **fields):
    return status, {"type": "error", "error": {"type": "x", "message": message, **fields}}


class State:
    def __init__(self):
        self.bodies = []
        self.tries = Counter()
        # By prompt, the replies that a provider would charge for.
        self.paid = Counter()
        self.batches = {}
        self.files = {}
        self.is_healthy = False
        self.batches_end = True
        self.lock = threading.Lock()
        # After this many requests, the rest hang until `released` is set.
        self.hang_after = None
        self.hanging = threading.Semaphore(0)
        self.released = threading.Event()
        # From a request's body to an error for it, or None.
        self.rejects = lambda body: None
        # From the method and path to what is sent in place of doing the work, or after doing it.
        self.instead = self.afterwards = lambda method, path: None
        # The requests that OpenAI's queue holds at once, and fields that override a batch's own.
        self.queue_limit = None
        self.batch_fields = {}
        # Sent with every response, and the name that replies give for their model.
        self.headers = {"retry-after": 0.001}
        self.served_by = None

    def answer(self, body, provider):
        """A status code and a reply, in the format of the provider that was asked."""
        prompt = body["messages"][-1]["content"]
        word, _, rest = prompt.partition(" ")
        with self.lock:
            self.bodies.append(body)
            self.tries[word] += 1
            serial = len(self.bodies)
        if self.hang_after is not None and serial > self.hang_after:
            self.hanging.release()
            self.released.wait(60)
        if failure := self.rejects(body) or self._failure(body["model"], word, rest):
            return failure
        self.paid[prompt] += 1
        text = {"prose": "I would say A", "serial": str(serial)}.get(word, '{"answer": "A"}')
        if word in ("Four", "Each"):  # the paper's prompts
            rng = random.Random(serial)
            fields = schema_in(body)["properties"].items()
            text = json.dumps({name: rng.choice(field["enum"]) for name, field in fields})
        reasons = {"refuse": ("refusal", "stop"), "cut": ("max_tokens", "length")}
        reason = reasons.get(word, ("end_turn", "stop"))[provider == "openai"]
        if word == "say":
            text, reason = json.JSONDecoder().raw_decode(rest)[0]
        if provider == "openai":
            message = {"content": text, "refusal": "No." if word == "refuse" else None}
            choice = {"message": message, "finish_reason": reason}
            usage = {"prompt_tokens": 7, "completion_tokens": 3}
            return 200, {"choices": [choice], "usage": usage, "model": self.served_by}
        content = [{"type": "thinking", "thinking": "B?", "signature": ""}]
        content += text if isinstance(text, list) else [{"type": "text", "text": text}]
        usage = {"input_tokens": 7, "output_tokens": 3}
        return 200, {
            "content": content,
            "stop_reason": reason,
            "usage": usage,
            "model": self.served_by,
        }

    def _failure(self, model, word, rest):
        if word == "fail":
            return error(*json.JSONDecoder().raw_decode(rest)[0])
        codes = {
            "busy": 429 * (self.tries[word] == 1),
            "down": 500 * (not self.is_healthy),
            "long": 400,
        }
        if model == "unknown":
            return error(404, f"{word} {model}", type="not_found_error")
        code = codes.get(word)
        return error(code, f"{word} {model}") if code else None

    def new_batch(self, rows, provider, file=None):
        batch = {"id": f"batch{len(self.batches)}", "file": file, "at": time.time(), "rows": []}
        queued = sum(len(other["rows"]) for other in self.batches.values() if "seen" not in other)
        batch["is_refused"] = bool(self.queue_limit) and queued + len(rows) > self.queue_limit
        for row in [] if batch["is_refused"] else rows:
            result = self.answer(row.get("params") or row["body"], provider)
            batch["rows"].insert(0, (row["custom_id"], *result))
        self.batches[batch["id"]] = batch
        return {"id": batch["id"]}

    def described(self, name, provider, host):
        batch, has_ended = self.batches[name], self.batches_end
        n_good = sum(code == 200 for _, code, _ in batch["rows"])
        n_bad = len(batch["rows"]) - n_good
        if provider == "anthropic":
            address = f"http://{host}/v1/messages/batches/{name}/results"
            fields = {
                "created_at": datetime.fromtimestamp(batch["at"], UTC).isoformat(),
                "processing_status": "ended" if has_ended else "in_progress",
                "request_counts": {"succeeded": n_good, "errored": n_bad},
                "results_url": address if has_ended else None,
            }
        elif batch["is_refused"]:
            message = "Enqueued token limit reached for m. Limit: 90,000 enqueued tokens."
            errors = {"data": [{"code": "token_limit_exceeded", "message": message}]}
            fields = {"status": "failed", "errors": errors}
        else:
            fields = {
                "status": "completed" if has_ended else "in_progress",
                "request_counts": {"completed": n_good, "failed": n_bad},
                "output_file_id": f"good-{name}",
                "error_file_id": f"bad-{name}",
            }
        return {"id": name, "input_file_id": batch["file"], **fields, **self.batch_fields}

    def results(self, name, path):
        self.batches[name]["seen"] = True
        for key, code, body in self.batches[name]["rows"]:
            if path.endswith("/results"):
                kind, field = ("succeeded", "message") if code == 200 else ("errored", "error")
                yield {"custom_id": key, "result": {"type": kind, field: body}}
            elif (code == 200) == ("good" in path):
                yield {"custom_id": key, "response": {"status_code": code, "body": body}}


def schema_in(body):
    form = body.get("output_config", {}).get("format") or body["response_format"]["json_schema"]
    return form["schema"]


def handler(state):
    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def handle(self):
            with contextlib.suppress(ConnectionError):  # a test may kill the client mid-request
                super().handle()

        def do_POST(self):
            data = self.rfile.read(int(self.headers["content-length"] or 0))
            path = self.path.partition("?")[0]
            key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
            if key != KEY:
                state.tries["bad key"] += 1
                self.send(*error(401, f"Incorrect API key {key}"))
            elif response := state.instead(self.command, path):
                self.send(*response)
            else:
                provider = "anthropic" if "/messages" in path else "openai"
                work = self.post if self.command == "POST" else self.get
                response = work(path, provider, data)
                self.send(*state.afterwards(self.command, path) or response)

        def do_GET(self):
            self.do_POST()

        def post(self, path, provider, data):
            if path == "/v1/files":
                name = f"file{len(state.files)}"
                state.files[name] = list(map(json.loads, re.findall(rb'{"custom_id".*', data)))
                return 200, {"id": name}
            body = json.loads(data)
            if path == "/v1/batches":
                file = body["input_file_id"]
                return 200, state.new_batch(state.files[file], provider, file)
            if path == "/v1/messages/batches":
                return 200, state.new_batch(body["requests"], provider)
            return state.answer(body, provider)

        def get(self, path, provider, _):
            host = self.headers["host"]
            if path.endswith("/batches"):
                listed = [state.described(name, provider, host) for name in reversed(state.batches)]
                return 200, {"data": listed, "has_more": False}
            name = re.search(r"batch\d+", path)[0]
            if path.endswith(("/results", "/content")):
                return 200, *state.results(name, path)
            return 200, state.described(name, provider, host)

        def send(self, code, *rows):
            if code == HANG_UP:
                return
            data = "\n".join(map(json.dumps, rows)).encode()
            self.send_response(code)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", len(data))
            for name, value in state.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    return Handler
