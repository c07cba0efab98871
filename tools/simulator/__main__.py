from pathlib import Path
from typing import Any

import click

from tools.simulator.climate import CASES
from tools.simulator.multimodal import write_multimodal
from tools.simulator.objects import KINDS
from tools.simulator.recording import write_recording


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--seed", default=0, show_default=True)
@click.option("--seconds", default=15.0, show_default=True)
@click.option("--fps", default=30, show_default=True)
@click.option("--wrist-size", "wrist_size_px", type=(int, int), default=(256, 144), show_default=True)
@click.option("--head-size", "head_size_px", type=(int, int), default=(480, 272), show_default=True)
@click.option("--reference-mount", is_flag=True, help="Mount both wrist cameras exactly as the reference rig.")
@click.option("--masks", is_flag=True, help="Also write the head view's hand masks.")
@click.option("--rig-seed", type=int, help="Recordings with the same one share their wearer and mounts.")
@click.option("--kind", type=click.Choice(list(KINDS)), help="Give each hand one object of this kind.")
@click.option(
    "--thermal", "case", type=click.Choice(CASES), help="In place of the wrists: thermal and depth, in this case."
)
def main(folder: Path, case: str | None, **options: Any) -> None:
    """Render a simulated recording into the new FOLDER."""
    if folder.exists():
        raise click.UsageError(f"{folder} exists; name a new folder")
    if case:
        write_multimodal(folder, options["seed"], options["seconds"], case, options["fps"])
    else:
        write_recording(folder, **options)


main()
