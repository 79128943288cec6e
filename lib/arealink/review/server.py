"""The review page's server: on loopback only, under a random path for each reviewer, and silent about whom it shows."""

import json
import secrets
import sys
from collections.abc import Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from threading import Lock
from typing import Any

from pydantic import BaseModel, ValidationError

from arealink.errors import InputError
from arealink.labels.answers import Label
from arealink.progress import log
from arealink.review.session import ReviewSession, Tab
from arealink.runs.names import Pair

LOOPBACK = "127.0.0.1"
MOST_BYTES = 1 << 16
FILES = {"": ("index.html", "html"), "page.css": ("page.css", "css"), "page.js": ("page.js", "javascript")}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Asked(BaseModel):
    """Ids travel in a request's body, never in its address, so that no browser history holds them."""

    pair: Pair | None = None
    label: Label | None = None
    tab: str = ""
    second: bool = False
    seen: int | None = None


class Server(ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, session: ReviewSession, port: int = 0, reviewers: Sequence[str] = ()) -> None:
        self.session, self.lock = session, Lock()
        self.tokens = {name: secrets.token_urlsafe(24) for name in reviewers or [""]}
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}. Choose another --port") from None

    def url(self, reviewer: str = "") -> str:
        return f"http://{LOOPBACK}:{self.server_address[1]}/{self.tokens[reviewer]}/"

    def handle_error(self, *_: Any) -> None:
        """An exception's text may quote a record, so only its kind and place are logged."""
        kind, _, trace = sys.exc_info()  # type: ignore[assignment]
        while trace and trace.tb_next:
            trace = trace.tb_next
        if kind and trace and not issubclass(kind, ConnectionError):
            log.error(
                "a request failed: %s at %s:%d", kind.__name__, trace.tb_frame.f_code.co_filename, trace.tb_lineno
            )


class _Handler(BaseHTTPRequestHandler):
    server: Server
    reviewer: str
    timeout = 30

    def do_GET(self) -> None:
        if (name := self._admitted()) in FILES:
            file, kind = FILES[name]
            self._send(HTTPStatus.OK, (files("arealink.review") / "page" / file).read_bytes(), f"text/{kind}")
        elif name is not None:
            self._refuse(HTTPStatus.NOT_FOUND, "there is no such page")

    def do_POST(self) -> None:
        if (name := self._admitted()) is None:
            return
        size = self.headers.get("Content-Length", "")
        if self.headers.get_content_type() != "application/json" or not size.isdecimal() or int(size) > MOST_BYTES:
            return self._refuse(HTTPStatus.BAD_REQUEST, "send a short JSON object")
        try:
            asked = _Asked.model_validate_json(self.rfile.read(int(size)))
        except ValidationError:
            return self._refuse(HTTPStatus.BAD_REQUEST, "send a pair of ids, and match, nonmatch or unsure")
        try:
            with self.server.lock:
                view = self._act(name, asked)
        except InputError as error:
            return self._refuse(HTTPStatus.CONFLICT, str(error))
        self._send(HTTPStatus.OK, json.dumps(view).encode(), "application/json")

    def log_message(self, *_: Any) -> None:
        """A request's line holds the token."""

    def _act(self, name: str, asked: _Asked) -> dict[str, Any]:
        session, tab = self.server.session, Tab(self.reviewer, asked.tab, asked.second, asked.seen)
        if name == "view":
            return session.view(asked.pair, tab)
        if name == "undo":
            return session.undo(tab)
        if name == "answer" and asked.pair and asked.label:
            return session.answer(asked.pair, asked.label, tab)
        raise InputError("ask for a view, an undo, or an answer with its pair and label")

    def _admitted(self) -> str | None:
        """The path after the token. A foreign Host or Origin is some other site's page, reaching for this one."""
        host = self.headers.get("Host", "")
        token, slash, name = self.path.removeprefix("/").partition("/")
        # Any port will do, since an SSH tunnel may give it another.
        local = host.partition(":")[0] in (LOOPBACK, "localhost") and host.partition(":")[2].strip("0123456789") == ""
        ours = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        for reviewer, own in self.server.tokens.items():
            if local and ours and slash and secrets.compare_digest(token.encode(), own.encode()):
                self.reviewer = reviewer
                return name
        self._refuse(HTTPStatus.FORBIDDEN, "open the whole address that arealink printed")
        return None

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(status, reason.encode(), "text/plain")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        for name, value in {**HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
