"""A loopback web server that answers only to its own token, and to no other page."""

import logging
import secrets
import socket
from pathlib import Path

import flask
from werkzeug.serving import BaseWSGIServer, make_server

from wearcam.errors import WearcamError, cause_of

PAGES = Path(__file__).with_name("pages")
_HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def new_app(max_request_bytes: int) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=PAGES, template_folder=PAGES)
    app.config.update(TOKEN=secrets.token_urlsafe(24), MAX_CONTENT_LENGTH=max_request_bytes)

    @app.before_request
    def guard() -> None:
        # No cookie: browsers send one to every port of a host. The Host check stops DNS rebinding.
        request, port = flask.request, flask.request.environ["SERVER_PORT"]
        is_ours = request.host in (f"{_HOST}:{port}", f"localhost:{port}") and request.origin in (
            None,
            f"http://{request.host}",
        )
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


def listen(app: flask.Flask, port: int) -> tuple[BaseWSGIServer, str]:
    """The server, not yet serving, and the address to open."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its request log would show the token
    try:
        with socket.create_server((_HOST, port)) as listener:
            port = listener.getsockname()[1]
            server = make_server(_HOST, port, app, threaded=True, fd=listener.fileno())
    except OSError as error:
        raise WearcamError(f"port {port}: {cause_of(error)}; choose another --port") from None
    return server, f"http://{_HOST}:{port}/?token={app.config['TOKEN']}"
