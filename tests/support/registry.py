"""A real schema registry (Apicurio, by its Confluent-compatible API), and a gate before it."""

import subprocess
import threading
import urllib.error
import urllib.request
from base64 import b64encode
from contextlib import contextmanager
from glob import glob
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.kafka import classpath, free_port, require_java
from tests.support.worker import wait_for

POM = Path(__file__).with_name("apicurio.pom.xml")
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def apicurio(folder):
    """Yields the URL of a new, empty registry."""
    require_java()
    [archive] = glob(classpath(POM))  # noqa: PTH207
    subprocess.run(["tar", "xzf", archive], cwd=folder, check=True)
    port = free_port()
    command = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    command += ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    command += ["-jar", *folder.glob("*-runner.jar")]
    url, log_path = f"http://127.0.0.1:{port}/apis/ccompat/v7", folder / "registry.log"
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as process,
    ):

        def answers():
            assert process.poll() is None, log_path.read_text()
            try:
                return _DIRECT.open(f"{url}/subjects", timeout=30).status == 200
            except OSError:
                return False

        try:
            wait_for(answers, "the registry to start")
            yield url
        finally:
            process.kill()


class Gate(ThreadingHTTPServer):
    """Passes requests on to a registry, unless it is told to demand a password or to fail."""

    def __init__(self, registry_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.registry_url = registry_url
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.user_info = None
        # A status for every answer.
        self.failure = None
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        gate, credentials = self.server, self.headers["Authorization"]
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        gate.requests.append((self.command, self.path.partition("?")[0]))
        if gate.failure:
            return self._answer(gate.failure, b"<html>The gateway says no</html>")
        if gate.user_info and credentials != f"Basic {b64encode(gate.user_info.encode()).decode()}":
            # Some gateways repeat what they were sent.
            return self._answer(401, f'{{"error_code": 401, "message": "{credentials}"}}'.encode())
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        request = urllib.request.Request(gate.registry_url + self.path, body or None, headers)
        try:
            answer = _DIRECT.open(request)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return self._answer(answer.status, answer.read())

    do_POST = do_GET

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
