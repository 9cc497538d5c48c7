"""Serves /healthz, /readyz and /metrics from a background thread."""

import errno
import logging
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from offermatch.errors import SettingsError
from offermatch.telemetry.health import Health

DEFAULT_PORT = 9464

log = logging.getLogger(__name__)


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        """Probes come every few seconds and would drown the log."""


class _Ipv6Server(ThreadingWSGIServer):
    address_family = socket.AF_INET6


@contextmanager
def serving(
    host: str, port: int | None, health: Health, registry: CollectorRegistry
) -> Iterator[int]:
    """Serve until the block ends. Yields the port; raises SettingsError if it cannot be had."""
    with _listen(host, port) as server:
        server.set_app(_application(health, registry))
        thread = threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True)
        thread.start()
        log.info(
            "serving /healthz, /readyz and /metrics on http://%s:%d",
            host,
            server.server_port,
            extra={"http_port": server.server_port},
        )
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _listen(host: str, port: int | None) -> ThreadingWSGIServer:
    server_class = _Ipv6Server if ":" in host else ThreadingWSGIServer
    wanted = DEFAULT_PORT if port is None else port
    try:
        return server_class((host, wanted), _QuietHandler)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(host, 0)
        raise SettingsError(
            f"cannot listen on {host}:{wanted}: {error.strerror}. "
            "Change http_host or --http-port (0 picks a free port)."
        ) from error


def _application(health: Health, registry: CollectorRegistry) -> WSGIApplication:
    metrics: WSGIApplication = make_wsgi_app(registry)
    probes = {"/healthz": health.liveness_problem, "/readyz": health.readiness_problem}

    def application(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"]
        if path == "/metrics":
            return metrics(request, respond)
        if path not in probes:
            status, text = "404 Not Found", "try /healthz, /readyz or /metrics"
        elif problem := probes[path]():
            status, text = "503 Service Unavailable", problem
        else:
            status, text = "200 OK", "ok"
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{text}\n".encode()]

    return application
