"""A picture server on loopback that misbehaves on request."""

import io
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


def stripes(width=240, height=240):
    """A PNG of black and white columns, each one pixel wide, which any blur turns grey."""
    picture = Image.frombytes("L", (width, height), b"\x00\xff" * (width * height // 2))
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


PICTURE = stripes()


class Handler(BaseHTTPRequestHandler):
    """/503,drop,ok/a.png answers 503, then drops the connection, and from then on succeeds."""

    def do_GET(self):
        steps = self.path.split("/")[1].split(",")
        with self.server.changed:
            step = steps[min(self.server.requests[self.path], len(steps) - 1)]
            self.server.requests[self.path] += 1
            self.server.changed.notify_all()
        if step.isdigit():
            self.answer(int(step), b"no picture here")
        elif step == "ok":
            self.answer(200, PICTURE)
        elif step == "corrupt":
            self.answer(200, PICTURE[: len(PICTURE) // 2])
        elif step == "moved":
            self.answer(302, b"", Location="/ok/elsewhere.png")
        elif step in ("drop", "stall"):
            self.answer(200, PICTURE, sent=50)
            if step == "stall":
                self.rfile.read()  # until the client hangs up
        else:
            assert step == "hangup", step

    def answer(self, status, body, sent=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:sent])

    def handle(self):
        with suppress(ConnectionError):  # the client was cancelled
            super().handle()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests = Counter()
        self.changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def urls(self, *paths):
        return [f"http://127.0.0.1:{self.server_port}/{path}" for path in paths]

    def wait_for_requests(self, count, timeout):
        with self.changed:
            assert self.changed.wait_for(lambda: self.requests.total() >= count, timeout)
