import threading
from pathlib import Path

import click

from wearcam.cli import common


@click.command(cls=common.Command)
@click.argument("recording", metavar="REC", type=common.PATH)
@common.port_option
@common.sync_option
@common.config_option
@common.model_option
def label(recording: Path, port: int, sync: str | None, config_path: Path | None, model: str | None) -> None:
    """Label a recording in a browser, starting from the model's guesses.

    Open the address that it prints. Each edit is saved to the recording's labels.csv at once.

    \b
    Examples:
      wearcam label kitchen
      wearcam label kitchen --model my-model --port 8000
    """
    stop = common.stop_on_signal()
    from wearcam.daemon.wiring import load_model, open_take
    from wearcam.errors import WearcamError
    from wearcam.learning.guesses import Guesser
    from wearcam.web.labelling import labelling_app
    from wearcam.web.server import listen

    config = common.configured(config_path, model, sync=sync)
    take = open_take(config, recording, needs_labels=False)
    if not take.duration_s:
        raise WearcamError(f"{recording}: its videos do not say how long they are; put them in a container such as MP4")
    guesser = Guesser(loaded := load_model(config), take, config.core)
    server, (address,) = listen(labelling_app(loaded, take, guesser), port)
    guesser.start()
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    click.echo(address)
    click.echo("Open that address in a browser on this computer. Ctrl-C ends.", err=True)
    common.wait_for(stop)
    guesser.stopping.set()
    server.shutdown()
    guesser.join(2)
