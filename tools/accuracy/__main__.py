from dataclasses import replace
from pathlib import Path

import click

from tools.accuracy import teaching
from tools.accuracy.handcam_scores import handcam_figures
from tools.accuracy.masks import mask_figures
from tools.accuracy.states import evaluate, still_recordings
from tools.training import assemble, sources
from wearcam.learning.decoder_fit import candidate_figures
from wearcam.perception.model import DEFAULT_MODEL, Model

FOLDER = click.Path(path_type=Path, file_okay=False)
PARTS = ("real", "simulated", "masks", "decoder", "taught", "names")


def show(title: str, figures: dict[str, float]) -> None:
    cells = (
        f"{name}={value:.3f}" if isinstance(value, float) else f"{name}={value}" for name, value in figures.items()
    )
    click.echo(f"{title}\n    {' '.join(cells)}")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--data", type=FOLDER, required=True, help="The folder that holds state/ and masks/.")
@click.option("--work", type=FOLDER, required=True, help="For rendered recordings, which a rerun reuses.")
@click.option("--model", "folder", type=FOLDER, default=DEFAULT_MODEL)
def main(parts: tuple[str, ...], data: Path, work: Path, folder: Path) -> None:
    """Print the accuracy figures, by default all of them."""
    model, parts = Model(folder), parts or PARTS
    if "real" in parts:
        show("handcam-stills (test)", evaluate(still_recordings(data, work), "--model", folder))
        for use, sets in (("test", sources.TEST_SETS), ("tuning", sources.TUNING_SETS), ("training", ["taco-head"])):
            for name in sets:
                show(f"{name} ({use})", evaluate(sources.clips(data, [name]), "--model", folder))
    if "simulated" in parts:
        recordings = assemble.rendered_recordings(work, assemble.TEST_SEEDS)
        (work / "unaligned.toml").write_text("align = false")
        show("simulated", evaluate(recordings, "--model", folder))
        show(
            "simulated, without alignment", evaluate(recordings, "--model", folder, "--config", work / "unaligned.toml")
        )
        sequences, settings = assemble.sequences(model, recordings), model.manifest.decoder
        for title, used in (("all", settings), ("detector alone", replace(settings, contrary_evidence_s=float("inf")))):
            recall, per_change = candidate_figures(sequences, model.change_detector, used)
            changes = sum(len(sequence.changes_s) for sequence in sequences)
            show(f"simulated candidates, {title}", {"changes": changes, "recall": recall, "per_change": per_change})
    for title, figures in mask_figures(model, data).items() if "masks" in parts else ():
        show(f"masks: {title}", figures)
    for title, figures in handcam_figures(data, model.manifest.decoder).items() if "decoder" in parts else ():
        show(f"handcam-scores: {title}", figures)
    for title, figures in teaching.state_figures(model, data) if "taught" in parts else ():
        show(f"taught: {title}", figures)
    for title, figures in teaching.name_figures(model, data, work) if "names" in parts else ():
        show(f"taught names: {title}", figures)


main()
