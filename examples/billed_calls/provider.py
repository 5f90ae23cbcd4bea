"""A pretend LLM provider on loopback. It bills each call, limits the rate and has a hard quota."""

import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Reply = tuple[int, dict[str, Any]]


def answer_to(prompt: str) -> str:
    return prompt[::-1]


class Provider(ThreadingHTTPServer):
    """It speaks OpenAI's chat completions and Anthropic's messages, and `GET /answers/KEY` looks a call up."""

    request_queue_size = 256

    def __init__(self, quota: int, rate_limit_every: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.quota, self.rate_limit_every = quota, rate_limit_every
        self.bills: Counter[str] = Counter()  # by prompt
        self.answers: dict[str, str] = {}  # by the caller's key
        self.requests = self.rate_limited = 0
        self._lock = threading.Lock()

    def __enter__(self) -> "Provider":
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """Callers get killed in mid-call here."""

    def complete(self, prompt: str, key: str, anthropic: bool) -> Reply:
        with self._lock:
            self.requests += 1
            if self.bills.total() >= self.quota:
                if anthropic:
                    return _error(400, "invalid_request_error", "Your credit balance is too low to access the API.")
                return _error(429, "insufficient_quota", "You exceeded your current quota.")
            if self.requests % self.rate_limit_every == 0:
                self.rate_limited += 1
                return _error(429, "rate_limit_error", "Rate limit reached for requests.")
            self.bills[prompt] += 1
            self.answers[key] = text = answer_to(prompt)
        time.sleep(0.02)  # billed, and not yet answered
        if anthropic:
            return 200, {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}
        return 200, {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]}


def _error(status: int, kind: str, message: str) -> Reply:
    return status, {"error": {"type": kind, "code": kind, "message": message}}


class Handler(BaseHTTPRequestHandler):
    server: Provider
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self) -> None:
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        self._send(*self.server.complete(prompt, self.headers["X-Task-Key"], self.path.endswith("/messages")))

    def do_GET(self) -> None:
        self._send(200, {"answer": self.server.answers.get(self.path.rpartition("/")[2])})

    def _send(self, status: int, body: dict[str, Any]) -> None:
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if body.get("error", {}).get("type") == "rate_limit_error":
            self.send_header("Retry-After-Ms", "100")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        pass
