import json
from pathlib import Path

import click

from wearcam.cli import common
from wearcam.errors import WearcamError

_INDEX = "clusters.json"


def _name_clusters(out: Path, namings: tuple[str, ...]) -> None:
    from pydantic import TypeAdapter

    from wearcam.learning.discovery import Hold, with_named_holds
    from wearcam.recording.folder import labels_file
    from wearcam.recording.labels import read_labels, write_labels

    try:
        clusters = TypeAdapter(dict[str, list[Hold]]).validate_json((out / _INDEX).read_bytes())
    except (OSError, ValueError):
        raise WearcamError(f"{out} holds no readable {_INDEX}; run wearcam discover REC --out {out} first") from None
    names = {number.strip(): name.strip() for number, _, name in (naming.partition("=") for naming in namings)}
    if not all(number in clusters and name for number, name in names.items()):
        raise WearcamError(f"write --name NUMBER=OBJECT, with a number from 1 to {len(clusters)}")
    for number, name in names.items():
        for recording in sorted({hold.recording for hold in clusters[number]}):
            path, holds = (
                labels_file(Path(recording)),
                [hold for hold in clusters[number] if hold.recording == recording],
            )
            write_labels(path, with_named_holds(read_labels(path) if path.exists() else [], holds, name))
            click.echo(f"{path}: holds named {name}: {len(holds)}")


def _find_clusters(
    recordings: tuple[Path, ...],
    out: Path,
    count: int | None,
    as_json: bool,
    config_path: Path | None,
    **options: str | None,
) -> None:
    from wearcam.daemon.wiring import load_lexicon, load_model, open_take
    from wearcam.learning import discovery

    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise WearcamError(f"{out} is not an empty folder; name a new --out, as its cluster numbers may be in use")
    config = common.configured(config_path, **options)
    takes = [open_take(config, path, needs_labels=False) for path in recordings]
    lexicon = load_lexicon(config)
    clusters, purity = discovery.discover(load_model(config), takes, config.core, count)
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    rows = []
    for number, cluster in enumerate(clusters, 1):
        discovery.write_contact_sheet(sheet := out / f"cluster-{number}.jpg", cluster)
        seconds = round(sum(seen.hold.end_s - seen.hold.start_s for seen in cluster), 1)
        rows.append(
            {
                "cluster": number,
                "holds": len(cluster),
                "seconds": seconds,
                "sheet": str(sheet),
                "suggested_name": lexicon and discovery.suggested_name(lexicon, cluster),
            }
        )
    (out / _INDEX).write_text(
        json.dumps({number: [vars(seen.hold) for seen in cluster] for number, cluster in enumerate(clusters, 1)})
    )
    if as_json:
        click.echo(json.dumps({"clusters": rows, "purity": purity}))
        return
    for row in rows:
        click.echo(
            "{cluster:3}: {holds:4} holds, {seconds:7} s  {sheet}".format(**row)
            + (f"  perhaps: {row['suggested_name']}" if row["suggested_name"] else "")
        )
    if purity is not None:
        click.echo(f"purity against the labels: {purity:.3f}")
    click.echo(f"Look at the sheets, then name one with: wearcam discover --out {out} --name 1=cup")


@click.command(cls=common.Command)
@click.argument("recordings", metavar="[REC]...", type=common.PATH, nargs=-1)
@click.option(
    "--out", type=common.PATH, metavar="DIR", default="discovered", show_default=True, help="For the contact sheets."
)
@click.option("--clusters", "count", type=click.IntRange(1), help="How many. Default: as many as stand apart.")
@click.option(
    "--name", "namings", metavar="N=OBJECT", multiple=True, help="Turn cluster N of an earlier run into labels."
)
@common.sync_option
@common.config_option
@common.model_option
@common.json_option
def discover(
    recordings: tuple[Path, ...],
    out: Path,
    count: int | None,
    namings: tuple[str, ...],
    as_json: bool,
    config_path: Path | None,
    **options: str | None,
) -> None:
    """Group the holds in recordings into object categories, with a contact sheet for each.

    \b
    Examples:
      wearcam discover monday tuesday
      wearcam discover --name 1=cup --name 3=pen
    """
    if bool(recordings) == bool(namings):
        raise WearcamError("give recordings to cluster, or --name to label an earlier run's cluster")
    if namings:
        _name_clusters(out, namings)
    else:
        _find_clusters(recordings, out, count, as_json, config_path, **options)
