import sys
from pathlib import Path

import click

from wearcam.cli import common
from wearcam.errors import WearcamError

_LOOK_RATE_HZ = 10


def _guidance(seen_by: tuple[bool, bool], missing: list[str]) -> str:
    if all(seen_by):
        return f"Hold the target still: {missing[0]}. Left to do: {len(missing)}"
    if seen_by[0]:
        return "The thermal camera does not find the dots. Warm them under the lamp, or move to the middle."
    return f"Show every dot to the head camera. Next: {missing[0]}"


@click.command(cls=common.Command)
@common.recording_argument
@click.option("--target", type=common.PATH, metavar="FILE.svg", help="Only write the target, to print on A4.")
@click.option("--out", type=common.PATH, metavar="FILE", help="Default: in REC, or where the daemon looks for it.")
@click.option(
    "--spacing-mm", type=click.FloatRange(1, 1000), help="Between rows of dots, if it is not 32 on your print."
)
@click.option(
    "--plane-m",
    default=0.45,
    type=click.FloatRange(0.05, 100),
    show_default=True,
    help="The distance to assume where depth is missing.",
)
@common.camera_options(("head", "thermal"))
@common.config_option
def calibrate(
    recording: Path | None,
    target: Path | None,
    out: Path | None,
    spacing_mm: float | None,
    plane_m: float,
    config_path: Path | None,
    **given: str | None,
) -> None:
    """Measure where the thermal camera sits beside the head camera.

    Print the target, glue it to card, and warm it under a lamp. Then show it to both cameras as you are told,
    or give a recording of that.

    \b
    Examples:
      wearcam calibrate --target target.svg
      wearcam calibrate
      wearcam calibrate target-recording --out calibration.json
    """
    from wearcam.calibration import CALIBRATION_FILE
    from wearcam.capture.cameras import Cameras
    from wearcam.capture.source import LiveSource
    from wearcam.daemon.wiring import open_sources
    from wearcam.files import keep_earlier, write_whole
    from wearcam.perception.pictures import jpeg
    from wearcam.rig.calibrating import Calibrator
    from wearcam.rig.target import SPACING_MM, target_svg

    if target:
        common.refuse_existing(target)
        return write_whole(target, target_svg().encode())
    stop, config_path = common.stop_on_signal(), config_path or common.default_config(given, recording)
    config = (common.rig_config(config_path) if config_path else common.configured(None)).model_copy(
        update={"fusion": False}
    )
    sources = {slot: source for slot, source in open_sources(config, recording, given).items() if slot in given}
    if len(sources) < 2:
        raise WearcamError("calibrating needs a head camera and a thermal one; give --head and --thermal")
    is_live = any(isinstance(source, LiveSource) for source in sources.values())
    calibrator, said = Calibrator((spacing_mm or SPACING_MM) / 1000), ""
    with Cameras(sources, _LOOK_RATE_HZ, "real-time" if is_live else "unpaced") as cameras:
        for tick in cameras:
            if (head := tick.views["head"].frame) and (thermal := tick.views["thermal"].frame):
                calibrator.look(head, thermal)
            if stop.is_set() or (is_live and not calibrator.missing):
                break
            if is_live and said != (said := _guidance(calibrator.seen_by, calibrator.missing)):
                click.echo(f"\r\033[K{said}" if sys.stderr.isatty() else said, err=True, nl=not sys.stderr.isatty())
    calibration = calibrator.fit(plane_m)
    out = out or (
        recording / CALIBRATION_FILE
        if recording
        else Path(config.calibration or Path(config.state_dir, CALIBRATION_FILE))
    )
    keep_earlier(out)
    write_whole(out, calibration.model_dump_json(indent=1).encode())
    write_whole(overlay := out.with_name(f"{out.stem}-overlay.jpg"), jpeg(calibrator.overlay(calibration)))
    click.echo(
        f"\nReprojection error {calibration.error_px:.2f} px; the thermal camera is {calibration.thermal_delay_ms:.0f} ms behind."
    )
    click.echo(f"Wrote {out}. In {overlay}, the green outlines should sit on the dots.")
