import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wearcam.cli import common
from wearcam.errors import WearcamError

if TYPE_CHECKING:
    from wearcam.cli.batch import Batch
    from wearcam.daemon.config import Config
    from wearcam.results.demonstrations import Demonstrations
    from wearcam.vocabulary import Role

    Shape = tuple[dict[Role, tuple[int, int]], int]  # each camera's size, and the rate


def _names(recordings: tuple[Path, ...]) -> dict[Path, str]:
    """Recordings of the same name are numbered."""
    names = [path.resolve().name for path in recordings]
    return {
        path: f"{name}-{number}" if names.count(name) > 1 else name
        for number, (path, name) in enumerate(zip(recordings, names, strict=True), 1)
    }


def _export_one(config: "Config", replays: bool, kind: str, names: dict[Path, str], out: Path, path: Path) -> None:
    """Its files appear only once they are whole, and never replace others."""
    from wearcam.daemon.wiring import open_take
    from wearcam.results.exports import WRITERS
    from wearcam.results.history import read_history

    take = open_take(config, path, needs_labels=False)
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as draft:
        WRITERS[kind](take, read_history(config, path, replays), Path(draft, names[path]))
        written = list(Path(draft).iterdir())
        for each in written:
            common.refuse_existing(out / each.name)
        for each in written:
            each.rename(out / each.name)


def _shape(config: "Config", path: Path) -> "Shape":
    from wearcam.daemon.wiring import open_take
    from wearcam.results.filming import Views

    views = Views(open_take(config, path, needs_labels=False))
    return views.sizes_px, views.fps


def _demonstrations(
    config: "Config", replays: bool, shape: "Shape", drafts: dict[Path, Path], path: Path
) -> "Demonstrations":
    from wearcam.daemon.wiring import load_model, open_take
    from wearcam.results.demonstrations import demonstrations
    from wearcam.results.filming import Views
    from wearcam.results.history import read_history

    views = Views(take := open_take(config, path, needs_labels=False))
    if views.sizes_px.keys() != shape[0].keys():
        raise WearcamError(
            f"{path} has other cameras than the first recording's {', '.join(shape[0])}; export it separately"
        )
    views.sizes_px, views.fps = shape
    videos = {role: drafts[path] / f"{role}.mp4" for role in views.sizes_px}
    return demonstrations(partial(load_model, config), take, read_history(config, path, replays), views, videos)


def _export_lerobot(batch: "Batch", config: "Config", replays: bool, recordings: tuple[Path, ...], out: Path) -> int:
    from wearcam.results.lerobot import video_path, write_data_set

    shapes = dict(batch.run(partial(_shape, config), recordings, "opening"))
    if not shapes:
        return 0
    shape, parts = next(iter(shapes.values())), list["Demonstrations"]()
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as draft:
        drafts = {path: Path(draft, str(number)) for number, path in enumerate(shapes)}
        for path, part in batch.run(partial(_demonstrations, config, replays, shape, drafts), list(shapes), "export"):
            if part.lengths:
                for role in shape[0]:
                    (video := video_path(out, role, len(parts))).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(drafts[path] / f"{role}.mp4", video)
                parts.append(part)
    return write_data_set(out, parts, *shape) if parts else 0


@click.command(cls=common.Command)
@common.recordings_argument
@click.option("--format", "kind", type=click.Choice(["csv", "clips", "video", "elan", "lerobot"], False), required=True)
@click.option("--out", type=common.PATH, metavar="DIR", required=True, help="Nothing in it is replaced.")
@common.sync_option
@common.config_option
@click.option("--model", metavar="DIR", help="Replay recordings with this model, in place of their stored events.")
def export(recordings: tuple[Path, ...], kind: str, out: Path, config_path: Path | None, **options: str | None) -> None:
    """Write recordings for other programs, with no sound or GPS.

    \b
    csv      the events
    clips    a video for each grasp
    video    all cameras, with each hand's state
    elan     tiers for ELAN, and a video for it to play
    lerobot  one LeRobot v3.0 data set of all the recordings

    \b
    Examples:
      wearcam export kitchen --format clips --out clips
      wearcam export recordings/* --format lerobot --out my-data-set
    """
    from wearcam.cli.batch import Batch

    config, replays, batch = common.configured(config_path, **options), bool(options["model"]), Batch()
    recordings = tuple({path.resolve(): path for path in recordings}.values())
    out.mkdir(mode=0o700, parents=True, exist_ok=True)  # as private as the recordings
    if kind != "lerobot":
        done = list(
            batch.run(partial(_export_one, config, replays, kind, _names(recordings), out), recordings, "export")
        )
        summary = done and f"{len(done)} of {len(recordings)} recordings"
    elif any(out.iterdir()):
        raise WearcamError(f"{out} is not empty; name a new folder for the data set")
    else:
        summary = (count := _export_lerobot(batch, config, replays, recordings, out)) and f"{count} episodes"  # type: ignore[assignment]
    if summary:
        click.echo(f"Wrote {summary} to {out}", err=True)
    batch.finish(None if summary else "no episode was marked and no hand was active, so there is nothing to export")
