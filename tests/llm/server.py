"""A loopback stand-in for both providers. A prompt's first word says how it is answered."""

import contextlib
import http.server
import json
import random
import re
import threading
from collections import Counter

KEY = "dummy-key-0123456789"


class State:
    def __init__(self):
        self.bodies, self.tries, self.batches, self.files = [], Counter(), {}, {}
        self.is_healthy, self.batches_end, self.lock = False, True, threading.Lock()
        # After this many requests, the rest hang until `released` is set.
        self.hang_after, self.hanging, self.released = (
            None,
            threading.Semaphore(0),
            threading.Event(),
        )

    def answer(self, body):
        """A status code and a reply, in the format of the provider that was asked."""
        word = body["messages"][-1]["content"].split()[0]
        with self.lock:
            self.bodies.append(body)
            self.tries[word] += 1
            serial = len(self.bodies)
        if self.hang_after is not None and serial > self.hang_after:
            self.hanging.release()
            self.released.wait(60)
        codes = {
            "busy": 429 * (self.tries[word] == 1),
            "down": 500 * (not self.is_healthy),
            "long": 400,
        }
        if code := 404 if body["model"] == "unknown" else codes.get(word):
            return code, {
                "type": "error",
                "error": {"type": "x", "message": f"{word} {body['model']}"},
            }
        text = {"prose": "I would say A", "serial": str(serial)}.get(word, '{"answer": "A"}')
        if word in ("Four", "Each"):  # the paper's prompts
            form = (
                body.get("output_config", {}).get("format")
                or body["response_format"]["json_schema"]
            )
            choices, rng = form["schema"]["properties"].items(), random.Random(serial)
            text = json.dumps({name: rng.choice(field["enum"]) for name, field in choices})
        if "max_tokens" in body:
            reason = {"refuse": "refusal", "cut": "max_tokens"}.get(word, "end_turn")
            content = [
                {"type": "thinking", "thinking": "B?", "signature": ""},
                {"type": "text", "text": text},
            ]
            return 200, {
                "content": content,
                "stop_reason": reason,
                "usage": {"input_tokens": 7, "output_tokens": 3},
            }
        message = {"content": text, "refusal": "No." if word == "refuse" else None}
        choice = {"message": message, "finish_reason": "length" if word == "cut" else "stop"}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}

    def new_batch(self, rows):
        answered = [
            (row["custom_id"], *self.answer(row.get("params") or row["body"])) for row in rows
        ]
        self.batches[name := f"batch{len(self.batches)}"] = answered[::-1]
        return {"id": name}


def handler(state):
    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def handle(self):
            with contextlib.suppress(ConnectionError):  # a test may kill the client mid-request
                super().handle()

        def send(self, code, *rows):
            data = "\n".join(map(json.dumps, rows)).encode()
            self.send_response(code)
            headers = {
                "content-type": "application/json",
                "content-length": len(data),
                "retry-after-ms": 1,
            }
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

        def do_POST(self):
            data = self.rfile.read(int(self.headers["content-length"]))
            key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
            if key != KEY:
                state.tries["bad key"] += 1
                self.send(401, {"error": {"message": f"Incorrect API key {key}"}})
            elif self.path == "/v1/files":
                state.files[name := f"file{len(state.files)}"] = re.findall(
                    rb'{"custom_id".*', data
                )
                self.send(200, {"id": name})
            elif self.path == "/v1/batches":
                self.send(
                    200,
                    state.new_batch(
                        map(json.loads, state.files[json.loads(data)["input_file_id"]])
                    ),
                )
            elif self.path == "/v1/messages/batches":
                self.send(200, state.new_batch(json.loads(data)["requests"]))
            else:
                self.send(*state.answer(json.loads(data)))

        def do_GET(self):
            name = re.search(r"batch\d+", self.path)[0]
            if self.path.endswith("/results"):
                results = [
                    (
                        key,
                        {"type": "succeeded", "message": body}
                        if code == 200
                        else {"type": "errored", "error": body},
                    )
                    for key, code, body in state.batches[name]
                ]
                self.send(200, *({"custom_id": key, "result": result} for key, result in results))
            elif self.path.endswith("/content"):
                rows = [
                    row for row in state.batches[name] if (row[1] == 200) == ("good" in self.path)
                ]
                self.send(
                    200,
                    *(
                        {"custom_id": k, "response": {"status_code": c, "body": b}}
                        for k, c, b in rows
                    ),
                )
            else:
                ended = {
                    "status": "completed",
                    "processing_status": "ended",
                    "results_url": f"http://{self.headers['host']}/v1/messages/batches/{name}/results",
                    "output_file_id": f"good-{name}",
                    "error_file_id": f"bad-{name}",
                }
                running = {"status": "in_progress", "processing_status": "in_progress"}
                self.send(200, {"id": name, **(ended if state.batches_end else running)})

    return Handler
