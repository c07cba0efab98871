"""A web server that answers only to its own token, and to no other page."""

import logging
import re
import secrets
import socket

import flask
import ifaddr
from werkzeug.serving import BaseWSGIServer, make_server

from wearcam.errors import WearcamError, cause_of
from wearcam.web.templates import PAGES

_LOOPBACK, _EVERYWHERE = "127.0.0.1", "0.0.0.0"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_app(max_request_bytes: int) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=PAGES, template_folder=PAGES)
    app.config.update(TOKEN=secrets.token_urlsafe(24), MAX_CONTENT_LENGTH=max_request_bytes)

    @app.before_request
    def guard() -> None:
        # No cookie: browsers send one to every port of a host. The Host check stops DNS rebinding.
        request = flask.request
        is_ours = request.host in app.config["HOSTS"] and request.origin in (None, f"http://{request.host}")
        if not is_ours or not secrets.compare_digest(
            request.args.get("token", "").encode(), app.config["TOKEN"].encode()
        ):
            flask.abort(403)

    @app.after_request
    def harden(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(WearcamError)
    def explain(error: WearcamError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    return app


def _network_addresses() -> list[str]:
    own = (each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips if isinstance(each.ip, str))
    return [address for address in own if not address.startswith("127.")]


def listen(app: flask.Flask, port: int, host: str = _LOOPBACK) -> tuple[BaseWSGIServer, list[str]]:
    """The server, not yet serving, and the addresses to open."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its request log would show the token
    if not re.fullmatch(r"\d+(\.\d+){3}", host):
        raise WearcamError(
            f"--host {host}: write one of this computer's IPv4 addresses, or {_EVERYWHERE} for all of them"
        )
    try:
        with socket.create_server((host, port)) as listener:
            port = listener.getsockname()[1]
            server = make_server(host, port, app, threaded=True, fd=listener.fileno())
    except OSError as error:
        raise WearcamError(f"{host} port {port}: {cause_of(error)}; choose another --port") from None
    hosts = _network_addresses() or [_LOOPBACK] if host == _EVERYWHERE else [host]
    app.config["HOSTS"] = {f"{each}:{port}".removesuffix(":80") for each in (*hosts, _LOOPBACK, "localhost")}
    return server, [f"http://{each}:{port}/?token={app.config['TOKEN']}" for each in hosts]
