import os
import sys
import threading
from pathlib import Path

import click

from wearcam.cli import common


def _set_when_stdin_ends(stop: threading.Event) -> None:
    if not os.read(0, 1):
        stop.set()


@click.command(cls=common.Command)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="0.0.0.0 opens it to the network, for a phone.",
)
@common.port_option
@click.option("--while-stdin", is_flag=True, hidden=True)
@common.config_option
@common.endpoint_option
def view(host: str, port: int, while_stdin: bool, config_path: Path | None, endpoint: str | None) -> None:
    """Serve a live page of a running daemon, with its controls.

    Whoever has the address that it prints sees the cameras. On a network the page is not encrypted, so use one that
    you trust, such as your phone's hotspot.

    \b
    Examples:
      wearcam view
      wearcam view --host 0.0.0.0    # and scan the QR code
    """
    stop = common.stop_on_signal()
    import segno

    from wearcam.bus.endpoints import check_reachable, find_endpoint
    from wearcam.web.live import live_app
    from wearcam.web.server import listen

    config = common.configured(config_path or common.default_config({}), endpoint=endpoint)
    check_reachable(endpoint := config.bus.endpoint or find_endpoint())
    server, addresses = listen(live_app(config, endpoint), port, host)
    threading.Thread(target=server.serve_forever, args=(0.25,), daemon=True).start()
    for address in addresses:
        if not address.startswith("http://127."):
            segno.make(address).terminal(sys.stderr, compact=True)
        click.echo(address)
    if while_stdin:  # so that it ends with the demo, however that ends
        threading.Thread(target=_set_when_stdin_ends, args=(stop,), daemon=True).start()
    common.wait_for(stop)
