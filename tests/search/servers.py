"""A real Chroma server, and a gate in front of it, both on loopback."""

import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx


class Chroma:
    def __init__(self, folder):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self._port = free.getsockname()[1]
        self.folder, self.url = folder, f"http://127.0.0.1:{self._port}"
        self._collections = f"{self.url}/api/v2/tenants/default_tenant/databases/default_database/collections"
        self.http = httpx.Client(trust_env=False, timeout=60)

    def start(self):
        command = [Path(sys.executable).with_name("chroma"), "run", "--host", "127.0.0.1", "--port", str(self._port)]
        self._process = subprocess.Popen([*command, "--path", self.folder], stdout=subprocess.DEVNULL)
        while self._process.poll() is None:
            try:
                return self.http.get(f"{self.url}/api/v2/heartbeat").raise_for_status()
            except httpx.TransportError:
                time.sleep(0.05)
        raise AssertionError("Chroma did not start")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def collections(self):
        return self.http.get(self._collections).json()

    def delete_collections(self):
        for each in self.collections():
            self.http.delete(f"{self._collections}/{each['name']}").raise_for_status()

    def lose_all_vectors(self):
        """As when an old backup is restored: the collection is still there."""
        for each in self.collections():
            ids = self.http.post(f"{self._collections}/{each['id']}/get", json={"include": []}).json()["ids"]
            self.http.post(f"{self._collections}/{each['id']}/delete", json={"ids": ids}).raise_for_status()


def make_certificate(folder):
    """Self-signed, for 127.0.0.1. The one file holds the key too."""
    path = folder / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    done = subprocess.run(["openssl", *options.split(), *names, "-keyout", "-"], check=True, capture_output=True)
    path.write_bytes(done.stdout)
    return path


@contextmanager
def gate(answer, certificate=None):
    """Serves `answer(request, body)`, which gives a status and a body. Yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
