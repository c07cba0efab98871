"""`wearcam train`: from labelled recordings to a whole model folder."""

import hashlib
import importlib
import importlib.util
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from wearcam.decoding.hand import Names
from wearcam.decoding.model import Sample
from wearcam.errors import WearcamError, cause_of
from wearcam.learning.decoder_fit import Sequence, fit_decoder
from wearcam.learning.examples import Examples, check_amounts, collect
from wearcam.learning.head_fit import Fit, fit_heads
from wearcam.learning.takes import Take
from wearcam.learning.template_fit import fit_templates
from wearcam.perception import model as folders
from wearcam.perception.heads import WRIST, decoder_features
from wearcam.perception.model import ChangeWeights, Manifest, Model, write_manifest
from wearcam.pipeline import CoreSettings
from wearcam.vocabulary import NS_PER_S

_MIN_NAME_CONFIDENCE = 0.5
_EVERYTHING_IS_A_HAND = -1e6
_STATE_WEIGHTS = "state.safetensors"
_MODEL_FILES = {folders.MANIFEST, *folders.CHECKED_FILES, folders.HEADS, _STATE_WEIGHTS}


Confusion = dict[str, dict[str, dict[str, float]]]  # seconds by task, true class and found class


@contextmanager
def _replacing(out: Path) -> Iterator[Path]:
    """A folder to fill. `out` changes only once it is whole, and the model that was there is kept beside it."""
    if out.exists() and (not out.is_dir() or {path.name for path in out.iterdir()} - _MODEL_FILES):
        raise WearcamError(f"{out} holds something other than a model; name a new folder")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as parent:
            draft = Path(parent, "model")
            draft.mkdir()
            yield draft
            for path in draft.iterdir():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            if (out / folders.MANIFEST).exists():
                numbered = (out.with_name(f"{out.name}.before-{number}") for number in range(1, 10_000))
                out.rename(next(path for path in numbered if not path.exists()))
            draft.replace(out)
    except OSError as error:
        raise WearcamError(f"{out}: {cause_of(error)}; name a folder that you can write to") from None


def _sequences(examples: Examples, fit: Fit) -> list[Sequence]:
    """Held-out scores, so that the decoder is fitted to mistakes like those that it will meet."""
    features, found = decoder_features(fit.inputs, np.nan_to_num(fit.active)), []
    for track in examples.tracks:
        rows = [row for row in range(len(features))[track.rows] if not np.isnan(fit.active[row])]
        samples = [
            Sample(round(examples.t_s[row] * NS_PER_S), examples.weight_s[row], features[row, :2], features[row])
            for row in rows
        ]
        found += [Sequence.labelled(samples, track.take.labels, track.hand)] * (len(samples) > 1)
    return found


def _held_out(examples: Examples, fit: Fit) -> Confusion:
    states = np.where(np.isnan(fit.active), -1, fit.active > 0.5)
    tasks = {
        "state": (examples.active, states, ("free", "active")),
        "gesture": (examples.gesture, fit.gesture, examples.gestures),
        "object": (examples.object, fit.object, examples.objects),
    }
    tables: Confusion = {}
    for task, (truth, found, names) in tasks.items():
        for code, name in enumerate(names) if len(names) > 1 else ():
            if (rows := (truth == code) & (found >= 0)).any():
                seconds = np.bincount(found[rows], examples.weight_s[rows], len(names))
                tables.setdefault(task, {})[name] = dict(zip(names, seconds.tolist(), strict=True))
    return tables


def _finetune(base: Path, draft: Path, examples: Examples, rows: np.ndarray, steps: int, out: Path) -> tuple[int, int]:
    own_rig = importlib.import_module("wearcam.learning.finetuning.own_rig")
    job = repr((steps, str(base), [(track.take.fingerprints, track.take.labels) for track in examples.tracks]))
    checkpoint = out.with_name(f".{out.name}-{hashlib.sha256(job.encode()).hexdigest()[:12]}.checkpoint")
    counts = own_rig.finetune(base, examples, rows, steps, checkpoint, draft)
    checkpoint.unlink()
    return counts


def _lay_out(base: Model, takes: list[Take], draft: Path) -> Manifest:
    """The base's nets with this rig's template. Until heads are fitted, every wrist view counts as showing a hand."""
    for name in (folders.STATE_NET, folders.SEGMENTATION_NET, _STATE_WEIGHTS):
        if (base.folder / name).exists():
            shutil.copyfile(base.folder / name, draft / name)
    (draft / folders.TEMPLATE).write_bytes(cv2.imencode(".png", fit_templates(takes))[1].tobytes())
    return _headless(base.manifest, draft, *base.output_counts)


def _headless(manifest: Manifest, draft: Path, feature_count: int, gesture_count: int, object_count: int) -> Manifest:
    changes = {
        "hand_seen_logit": _EVERYTHING_IS_A_HAND,
        "names": Names(("",) * gesture_count, ("",) * object_count, None),
        "change_detector": ChangeWeights(weights=[0] * feature_count, bias=-1),
    }
    write_manifest(draft, manifest := manifest.model_copy(update=changes))
    return manifest


def train(
    base: Model, takes: list[Take], out: Path, settings: CoreSettings, fold_count: int = 4, finetune_steps: int = 0
) -> Confusion:
    check_amounts(takes)
    if finetune_steps and not all(map(importlib.util.find_spec, ("torch", "timm", "onnxscript"))):
        raise WearcamError("--finetune needs PyTorch; in wearcam's folder run pip install '.[train]'")
    out, provider = out.resolve(), base.state_net.provider
    with _replacing(out) as draft:
        manifest = _lay_out(base, takes, draft)
        examples = collect(Model(draft, provider), takes, settings, keeps_pictures=bool(finetune_steps))
        folds = list(examples.folds(fold_count))
        if finetune_steps:
            # The net never sees the last fold, which alone can then choose and calibrate the heads.
            counts = _finetune(base.folder, draft, examples, folds[-1][0], finetune_steps, out)
            manifest = _headless(manifest, draft, base.output_counts[0], *counts)
            examples = collect(Model(draft, provider), takes, settings)
            folds = list(examples.folds(fold_count))[-1:]
        fit = fit_heads(examples, folds)
        if fit is None:
            raise WearcamError(
                "no camera shows the hands both free and active in the labelled time; check the labels with wearcam label"
            )
        feature_count = decoder_features(fit.inputs[:1], np.zeros(1)).shape[1]
        detector, decoder = fit_decoder(
            _sequences(examples, fit), base.manifest.decoder, settings.max_lag_s, feature_count
        )
        taught_hands = examples.hand_seen[(examples.active >= 0) & examples.present[:, WRIST]]
        changes = {
            "name": out.name,
            "hand_seen_logit": min(base.manifest.hand_seen_logit, float(taught_hands.min(initial=0)) - 2),
            "names": Names(examples.gestures, examples.objects, _MIN_NAME_CONFIDENCE),
            "decoder": decoder,
            "change_detector": ChangeWeights.of(detector),
            "trained_on": sorted({*base.manifest.trained_on, *(each for take in takes for each in take.fingerprints)}),
        }
        (draft / folders.HEADS).write_bytes(fit.heads.to_bytes())
        write_manifest(draft, manifest.model_copy(update=changes))
        Model(draft, provider)
    return _held_out(examples, fit)
