"""Serves a preview, and builds it again when the wiki changes."""

import ipaddress
import re
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from kbtool.errors import KbError
from kbtool.publish.preview import Preview

POLL_SECONDS = 0.5  # quick beside a build, and a look at the files takes milliseconds
_RELOAD = """setInterval(async () => {
  const version = await fetch("/.version").then((answer) => answer.text(), () => "VERSION");
  if (version !== "VERSION") location.reload();
}, 1000);"""


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().rpartition(".")[2] == "localhost"


def _handler(preview: Preview, *, local: bool) -> type[SimpleHTTPRequestHandler]:
    class Handler(SimpleHTTPRequestHandler):
        """Serves the preview's files, and the script that reloads an open page after a build."""

        extensions_map = dict.fromkeys((".md", ".txt"), "text/plain; charset=utf-8")

        def __init__(self, *arguments: Any) -> None:
            with suppress(ConnectionError):  # the reader has moved on
                super().__init__(*arguments, directory=str(preview.folder))

        def parse_request(self) -> bool:
            """A web page could otherwise read the preview, by pointing a name of its own at this machine."""
            if not super().parse_request():
                return False
            name = re.sub(r":\d+$", "", self.headers.get("Host", "localhost")).strip("[]")
            refused = local and not _is_local(name)
            if refused:
                self.send_error(403, "This preview answers only as localhost. Share it with --host")
            return not refused

        def do_GET(self) -> None:
            answers = {"/.version": preview.version, "/.reload.js": _RELOAD.replace("VERSION", preview.version)}
            if self.path not in answers:
                try:
                    super().do_GET()
                except ValueError:
                    self.send_error(400, "That is no path")
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/javascript")
            self.end_headers()
            self.wfile.write(answers[self.path].encode())

        def end_headers(self) -> None:
            self.send_header("Cache-Control", "no-store")
            super().end_headers()

        def log_message(self, format: str, *arguments: Any) -> None:
            """A line a request would bury the warnings."""

    return Handler


def _listen(preview: Preview, host: str, port: int) -> ThreadingHTTPServer:
    class Server(ThreadingHTTPServer):
        """Listens on IPv4 or IPv6, whichever the host is written in."""

        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        return Server((host, port), _handler(preview, local=_is_local(host)))
    except (OSError, TypeError, UnicodeError) as error:
        raise KbError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from error


def _follow(preview: Preview, warnings: list[str], say: Callable[[str], None]) -> None:
    failure = ""
    while True:
        time.sleep(POLL_SECONDS)
        try:
            if not preview.is_behind():
                continue
            started = time.monotonic()
            known, warnings = warnings, preview.update()
        except (KbError, OSError) as error:
            if str(error) != failure:
                say(f"error: {error} The last good site is still served.")
            failure = str(error)
            continue
        failure = ""
        for warning in (each for each in warnings if each not in known):
            say(f"warning: {warning}")
        say(f"Updated in {time.monotonic() - started:.1f} s")


def serve(root: Path, host: str, port: int, say: Callable[[str], None]) -> None:
    """Until it is interrupted."""
    with tempfile.TemporaryDirectory(prefix="kbtool-serve-") as scratch:
        preview = Preview(root, Path(scratch))
        with _listen(preview, host, port) as server:  # first, so that a port in use costs no build
            say(f"Building the site of {root}")
            try:
                warnings = preview.update()
            except OSError as error:
                raise KbError(f"Cannot write the preview: {error}. Make room in {tempfile.gettempdir()}.") from error
            for warning in warnings:
                say(f"warning: {warning}")
            if not _is_local(host):
                say("warning: anyone who can reach this address can read every page, with no password.")
            threading.Thread(target=server.serve_forever, daemon=True).start()
            say(f"Serving http://{f'[{host}]' if ':' in host else host}:{server.server_port}/ until Ctrl+C")
            try:
                _follow(preview, warnings, say)
            finally:
                server.shutdown()
