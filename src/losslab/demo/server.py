"""Serving the page to this computer's own browser, and to nobody else."""

import errno
import json
import os
import re
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any

from losslab.demo.answers import DemoModels
from losslab.errors import LosslabError

MAX_UPLOAD = 20_000_000  # bytes
_FILES = {"/": ("page.html", "text/html"), "/page.css": ("page.css", "text/css")}
_FILES["/page.js"] = "page.js", "text/javascript"
_HEADERS = {
    # The browser itself then keeps the page from reaching any other address.
    "Content-Security-Policy": "default-src 'self'; img-src data: blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server(ThreadingHTTPServer):
    allow_reuse_address = os.name != "nt"  # on Windows it would allow a port that is in use

    def __init__(self, models: DemoModels, port: int) -> None:
        self.models, self.busy = models, threading.Lock()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            why = (
                "is taken by another program"
                if error.errno == errno.EADDRINUSE
                else f"fails: {error.strerror}"
            )
            raise LosslabError(f"Port {port} {why}. Choose another, or any free one with port=0.") from error

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's would ask the network for this computer's name

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._from_the_page():
            self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url}")
        elif path in _FILES:
            name, kind = _FILES[path]
            self._send(HTTPStatus.OK, kind, Path(__file__).with_name(name).read_bytes())
        elif path == "/models":
            self._send_json(HTTPStatus.OK, self.server.models.description() | {"limit": MAX_UPLOAD})
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not self._from_the_page():
            self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url}")
        elif self.path != "/predict":
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        elif not re.fullmatch(r"[0-9]{1,18}", length):
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "The upload does not state its length.")
        elif int(length) > MAX_UPLOAD:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {MAX_UPLOAD // 10**6} MB.")
        else:
            content = self.rfile.read(int(length))
            try:
                with self.server.busy:  # one picture in memory at a time
                    answer = self.server.models.answer(content)
            except LosslabError as error:
                self._refuse(HTTPStatus.BAD_REQUEST, str(error))
            else:
                self._send_json(HTTPStatus.OK, answer)

    def _from_the_page(self) -> bool:
        """Another site can make a browser ask here: openly, or by pointing its own name at 127.0.0.1."""
        host = self.headers.get("Host", "")
        local = re.fullmatch(r"(127\.0\.0\.1|localhost)(:[0-9]+)?", host)  # a tunnel may change the port
        return bool(local) and self.headers.get("Origin") in (None, f"http://{host}")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send_json(status, {"error": message})

    def _send_json(self, status: HTTPStatus, content: dict[str, Any]) -> None:
        self._send(status, "application/json", json.dumps(content).encode())

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(content))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # the page has been closed
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Each stroke would print a line."""
