"""An OpenAI-compatible server on loopback that says what a test tells it to."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish="stop"):
    text = content if isinstance(content, str | None) else json.dumps(content)
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


class Server(ThreadingHTTPServer):
    """Gives `replies` in turn, repeating the last: (status, body) or a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.replies, self.requests, self.keys = ["some-model"], [], [], []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.keys.append(self.headers["Authorization"])
        reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
        self.reply(*(reply(request) if callable(reply) else reply))

    def reply(self, status, body, drip=False, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Location", "/elsewhere")
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            for piece in [bytes([byte]) for byte in data] if drip else [data]:
                self.wfile.write(piece)
                if drip and self.server.closing.wait(0.1):
                    return

    def log_message(self, *_):
        pass
