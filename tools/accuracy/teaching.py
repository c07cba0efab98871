"""Models taught on part of a source and tested on the rest, by the code behind `train` and `evaluate`."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tools.simulator.recording import write_recording
from tools.training import sources
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.learning.discovery import discover
from wearcam.learning.evaluation import Evaluation
from wearcam.learning.takes import Take
from wearcam.learning.training import train
from wearcam.perception.model import Model
from wearcam.pipeline import CoreSettings
from wearcam.vocabulary import Provider

Figures = tuple[str, dict[str, Any]]
_TAUGHT_KINDS = ("bottle", "cup", "mug", "kettle", "ball", "book", "card", "block", "pen", "hammer", "plate", "lid")
_STRANGE_KINDS = ("drawer", "phone", "pan", "cloth")
_TAUGHT_INSTANCES, _TESTED_INSTANCES = 4, 2
_RIG_SEED = 7


def _takes(folders: list[Path]) -> list[Take]:
    return [open_take(Config(), folder) for folder in folders]


def _taught(base: Model, takes: list[Take]) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        train(base, takes, Path(folder, "taught"), CoreSettings())
        return Model(Path(folder, "taught"), base.demanded_provider)


def _left_out(base: Model, takes: list[Take], group_of: Callable[[Take], str]) -> dict[str, Any]:
    """Each group tested by a model taught on the others, with the frames of all pooled."""
    states, objects, balanced, dark = Counter[tuple[str, str]](), Counter[bool](), {}, 0
    best_guesses = []
    for group in sorted(set(map(group_of, takes))):
        tested = [take for take in takes if group_of(take) == group]
        evaluation = Evaluation(_taught(base, [take for take in takes if take not in tested]), tested, CoreSettings())
        confusion = evaluation.confusions()
        states.update(
            {(true, found): count for true, row in confusion["state"].items() for found, count in row.items()}
        )
        for true, row in confusion.get("object", {}).items():
            for found, count in row.items() if true != "(free)" else ():
                objects[true == found] += count
        report = evaluation.report()
        balanced[group], dark = report["balanced_accuracy"], dark + report["dark_events"]
        best_guesses += [report["decoders"]["offline"]["object_accuracy_while_held"] or 0]
    recalls = [
        states[true, true] / sum(count for (own, _), count in states.items() if own == true)
        for true in ("free", "active")
    ]
    unknown = (states["free", "unknown"] + states["active", "unknown"]) / states.total()
    pooled = {
        "balanced_accuracy": float(np.mean(recalls)),
        "unknown_share": unknown,
        "dark_events": dark,
        "mean_offline_object_while_held": float(np.mean(best_guesses)),
    }
    return (
        pooled
        | {"object_accuracy_while_held": objects[True] / objects.total()}
        | (balanced if len(balanced) <= 3 else {})
    )


def _part(take: Take, start_s: float, end_s: float) -> Take:
    clipped = [
        replace(label, start_s=max(label.start_s, start_s), end_s=min(label.end_s, end_s)) for label in take.labels
    ]
    return replace(take, labels=[label for label in clipped if label.start_s < label.end_s])


def state_figures(folds: Path, data: Path, provider: Provider) -> Iterator[Figures]:
    """Teaching starts from the model that never saw the source."""

    def base(source: str) -> Model:
        return Model(folds / str(sources.fold_of(source)), provider)

    (tennis,) = _takes([data / "state/egotouch-3cam/tennis"])
    report = Evaluation(
        _taught(base("egotouch-3cam"), [_part(tennis, 0, 6)]), [_part(tennis, 6, 12)], CoreSettings()
    ).report()
    shown = {name: report[name] for name in ("balanced_accuracy", "decision_delay_s", "online_offline_agreement")}
    yield "tennis, first half to second", shown | {"per_frame": report["decoders"]["per_frame"]["balanced_accuracy"]}
    hannes = _takes(sources.clips(data, ["hannes-palm"]))
    yield (
        "hannes-palm, each scene left out",
        _left_out(base("hannes-palm"), hannes, lambda take: take.folder.name.partition("-")[0]),
    )
    for name in ("dexumi-wrist", "taco-head"):
        yield (
            f"{name}, each clip left out",
            _left_out(base(name), _takes(sources.clips(data, [name])), lambda take: take.folder.name),
        )


def _rendered(work: Path, kinds: tuple[str, ...], instances: range) -> list[Take]:
    folders = []
    for kind in kinds:
        for instance in instances:
            folders.append(folder := work / "kinds" / f"{kind}-{instance}")
            if not (folder / "labels.csv").exists():
                seed = 5000 + 100 * (*_TAUGHT_KINDS, *_STRANGE_KINDS).index(kind) + instance
                write_recording(folder, seed, seconds=7, fps=6, rig_seed=_RIG_SEED, kind=kind)
    return _takes(folders)


def name_figures(base: Model, data: Path, work: Path) -> Iterator[Figures]:
    model = _taught(base, _rendered(work, _TAUGHT_KINDS, range(_TAUGHT_INSTANCES)))
    tested = _rendered(work, _TAUGHT_KINDS, range(_TAUGHT_INSTANCES, _TAUGHT_INSTANCES + _TESTED_INSTANCES))
    report = Evaluation(model, tested, CoreSettings()).report()
    names = {name: value for name, value in report.items() if name.startswith(("gesture", "object", "balanced"))}
    best_guess = {
        f"offline_{task}_while_held": report["decoders"]["offline"][f"{task}_accuracy_while_held"]
        for task in ("gesture", "object")
    }
    yield (
        "simulated, other instances",
        {"grasps": len(model.manifest.names.gestures), "kinds": len(_TAUGHT_KINDS)} | names | best_guess,
    )
    strangers = Evaluation(model, _rendered(work, _STRANGE_KINDS, range(2)), CoreSettings()).confusions()["object"]
    found = sum((Counter(row) for true, row in strangers.items() if true != "(free)"), Counter[str]())
    yield (
        "simulated, kinds never taught",
        {"active_and_unnamed": found["(unnamed)"] / (found.total() - found["(free)"] - found["(unknown)"])},
    )
    for title, takes, count in (
        ("simulated", tested, len(_TAUGHT_KINDS)),
        ("hannes-palm", _takes(sources.clips(data, ["hannes-palm"])), 15),
    ):
        yield f"discover, {title}, {count} clusters", {"purity": discover(base, takes, CoreSettings(), count)[1]}
