"""The web server for the monitor's page. It answers only requests from the page's own origin."""

import asyncio
import ipaddress
import json
import math
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files

from bokeh.settings import settings
from tornado.httpserver import HTTPServer
from tornado.web import Application, HTTPError, RequestHandler

from wam.core.network import listen
from wam.monitor.page.charts import empty_charts
from wam.monitor.page.desk import Desk
from wam.monitor.page.traces import Wish
from wam.monitor.snapshot import MOST_TRACES, TRACE_SECONDS

_LONGEST_SPAN = 3600.0
_ANY_ADDRESS = "any address"
_SCRIPT, _JSON = "text/javascript", "application/json"
_HEADERS = {
    # Bokeh styles its charts inline, and its icons are data URLs.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serve(desk: Desk, host: str, port: int) -> Iterator[str]:
    with listen(host, port) as listener:
        listener.setblocking(False)
        address, port = listener.getsockname()[:2]
        names = {"localhost", host.lower(), address}
        if ipaddress.ip_address(address).is_unspecified:
            names |= {_ANY_ADDRESS, socket.gethostname().lower(), socket.getfqdn().lower()}
            host = "localhost"
        shared = {"names": names, "fixed": _fixed_files(), "desk": desk}
        application = Application([("/(.*)", _Handler, shared)], log_function=lambda handler: None)
        stop = asyncio.Event()

        async def answer() -> None:
            server = HTTPServer(application, max_body_size=1024, idle_connection_timeout=60)
            server.add_socket(listener)
            await stop.wait()
            server.stop()
            await server.close_all_connections()

        loop = asyncio.SelectorEventLoop()
        thread = threading.Thread(target=loop.run_until_complete, args=[answer()], name="page", daemon=True)
        thread.start()
        try:
            yield f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
            loop.close()


def _fixed_files() -> dict[str, tuple[str, bytes]]:
    here = files(__package__)
    return {
        "": ("text/html", (here / "index.html").read_bytes()),
        "page.css": ("text/css", (here / "page.css").read_bytes()),
        **{file.name: (_SCRIPT, file.read_bytes()) for file in here.iterdir() if file.name.endswith(".js")},
        "bokeh.js": (_SCRIPT, (settings.bokehjs_path() / "js" / "bokeh.min.js").read_bytes()),
        "charts.json": (_JSON, json.dumps(empty_charts()).encode()),
    }


class _Handler(RequestHandler):
    def initialize(self, names: set[str], fixed: dict[str, tuple[str, bytes]], desk: Desk) -> None:
        self._names, self._fixed, self._desk = names, fixed, desk

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def compute_etag(self) -> None:
        """Nothing is cached, so nothing need be hashed."""

    def prepare(self) -> None:
        """Refuse other sites. A browser names the origin of every POST, so one that names none is refused too."""
        own = f"http://{self.request.host}"
        origin = self.request.headers.get("Origin", own if self.request.method == "GET" else None)
        if not self._host_is_ours() or origin != own:
            self.set_status(403)
            self._answer("text/plain", b"Open this page at the address that wam monitor printed.")

    def get(self, path: str) -> None:
        if path == "view.json":
            self._answer(_JSON, json.dumps(self._desk.view(self._wish()), allow_nan=False).encode())
        elif path == "channels.json":
            self._answer(_JSON, json.dumps(self._desk.channels()).encode())
        elif path in self._fixed:
            self._answer(*self._fixed[path])
        else:
            raise HTTPError(404)

    def post(self, path: str) -> None:
        run, number = self.get_query_argument("run", ""), self._number("alarm")
        if path != "acknowledge" or number is None or not self._desk.acknowledge(run, int(number)):
            raise HTTPError(404)
        self._answer(_JSON, b"{}")

    def _answer(self, kind: str, body: bytes) -> None:
        self.set_header("Content-Type", f"{kind}; charset=utf-8")
        self.finish(body)

    def _wish(self) -> Wish | None:
        if "no_traces" in self.request.query_arguments:
            return None
        span, alarm = self._number("span") or TRACE_SECONDS, self._number("alarm")
        if not 0 < span <= _LONGEST_SPAN:
            raise HTTPError(400)
        # Tornado's own reading would strip and replace characters that a channel's name may hold.
        names = [name.decode(errors="replace") for name in self.request.query_arguments.get("channel", [])]
        return Wish(
            span, self._number("end"), tuple(names[:MOST_TRACES]), None if alarm is None else int(alarm)
        )

    def _number(self, name: str) -> float | None:
        if (text := self.get_query_argument(name, None)) is None:
            return None
        with suppress(ValueError):
            if math.isfinite(number := float(text)):
                return number
        raise HTTPError(400)

    def _host_is_ours(self) -> bool:
        """Whether the request names this server, since another site can point its own name at this machine.

        The port is not checked, because a tunnel changes it.
        """
        name = self.request.host_name.strip("[]")
        try:
            address = ipaddress.ip_address(name)
        except ValueError:
            return name in self._names
        return address.is_loopback or name in self._names or _ANY_ADDRESS in self._names
