"""A scripted OpenAI-style server on loopback. As a command, it takes vLLM's arguments."""

import argparse
import base64
import json
import re
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchmarks.scripted import Script, paint
from genpilot.agents import roles
from genpilot.picture import Picture
from genpilot.ports import ChatRequest, Odds

Body = dict[str, Any]
Reply = tuple[int, Any] | tuple[int, Any, dict[str, str]]  # Status, JSON or bytes, and headers.
SCHEMAS = {r.reply.__name__: r.name for r in vars(roles).values() if isinstance(r, roles.Role)}
SCHEMAS["Survey"] = "survey"


class Server(ThreadingHTTPServer):
    """`interfere` sees each request first, and may give a reply in place of the script's."""

    request_queue_size = 512

    def __init__(
        self,
        script: Script,
        delay: float = 0,
        interfere: Callable[[Body], Reply | None] = lambda _: None,
        port: int = 0,
    ) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.delay, self.interfere = script, delay, interfere
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.received = Counter[str]()  # Bytes, by path.
        self.keys: set[str] = set()
        self.fetched: list[tuple[str, str | None]] = []

    @contextmanager
    def running(self) -> Iterator["Server"]:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        with self:
            try:
                yield self
            finally:
                self.shutdown()

    def handle_error(self, *_: Any) -> None:
        """Clients that are killed in mid-request are part of the tests."""

    def fetch(self, path: str) -> Reply:
        return 200, {}

    def answer(self, path: str, body: Body) -> Reply:
        if path == "/v1/images/generations":
            png = paint(body["prompt"], body.get("seed", secrets.randbits(30))).png
            return 200, {"data": [{"b64_json": base64.b64encode(png).decode()}]}
        if path == "/v1/completions":
            return 200, {"choices": [{"text": ", plainly", "finish_reason": "stop"}]}
        if path != "/v1/chat/completions":
            return 404, {"error": {"message": "Not found"}}
        reply = self.script.reply(as_request(body))
        choices = [
            {
                "message": {"role": "assistant", "content": sample.text},
                "finish_reason": "stop",
                "logprobs": {
                    "content": list(map(as_token, sample.answers or [sample.first_token]))
                },
            }
            for sample in reply.samples
        ]
        usage = {
            "prompt_tokens": reply.usage.input_tokens,
            "completion_tokens": reply.usage.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.usage.cached_tokens},
        }
        return 200, {"choices": choices, "usage": usage}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        self.server.fetched.append((self.path, self.headers["Authorization"]))
        self.send(*self.server.fetch(self.path))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received[self.path] += int(self.headers["Content-Length"])
        self.server.keys.add(self.headers["Authorization"].removeprefix("Bearer "))
        time.sleep(self.server.delay)
        self.send(*(self.server.interfere(body) or self.server.answer(self.path, body)))

    def send(self, status: int, content: Any, headers: dict[str, str] | None = None) -> None:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            for header in (headers or {"retry-after-ms": "5"}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_: Any) -> None:
        pass


def as_token(odds: Odds) -> Body:
    top = [{"token": token, "logprob": logprob} for token, logprob in odds]
    return {"token": max(odds, key=lambda pair: pair[1])[0] if odds else "", "top_logprobs": top}


def as_request(body: Body) -> ChatRequest:
    turns, picture = [message["content"] for message in body["messages"]], None
    if isinstance(turns[0], list):
        image, *text = turns[0]
        picture = Picture(base64.b64decode(image["image_url"]["url"].partition(",")[2]))
        turns[0] = "".join(part["text"] for part in text)
    role = "caption"
    if turns[-1].endswith("Say hello."):
        role = "greeting"
    elif "response_format" in body:
        role = body["response_format"]["json_schema"]["name"]
    elif schema := re.search(r'this schema: .*"title": "(\w+)", "type": "object"}\n', turns[0]):
        role = SCHEMAS[schema[1]]
    elif "Reply with the prompt alone." in turns[-1]:
        role = "apply"
    elif "Answer yes or no." in turns[-1]:
        role = "answer" if picture else "guard"
    return ChatRequest(
        role,
        tuple(turns),
        body.get("max_tokens") or body["max_completion_tokens"],
        picture,
        samples=body.get("n", 1),
        seed=body.get("seed"),
        logprobs=body.get("logprobs", False),
    )


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0, help="seconds for each request")
    parser.add_argument("--questions", type=int, default=1, help="for each segment")
    args, _ = parser.parse_known_args()
    server = Server(Script(questions=args.questions, keeps_log=False), args.delay, port=args.port)
    print(server.url, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
