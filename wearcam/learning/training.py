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
from types import ModuleType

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
from wearcam.perception.model import ChangeWeights, Manifest, Model, Sight, write_manifest
from wearcam.pipeline import CoreSettings
from wearcam.vocabulary import MEASURING, NS_PER_S

_MIN_NAME_CONFIDENCE = 0.5
_NO_DOUBTS = Sight(hand_logit=-1e6, sure_hand_logit=-1e6, mirrored_logit=1e6, min_sureness=0)
_NETS = [
    name
    for net in (folders.STATE_NET, folders.SEGMENTATION_NET, folders.MULTIMODAL_NET)
    for name in (net, net.replace(".onnx", ".safetensors"))
]
_MODEL_FILES = {folders.MANIFEST, *folders.CHECKED_FILES, *folders.OPTIONAL_FILES, *_NETS}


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


def _taught_sight(base: Sight, examples: Examples) -> Sight:
    """What was taught is a hand, on the right wrist, however the net sees it."""
    labelled = examples.active >= 0
    best_views = np.where(examples.present, examples.sight[..., 0], -np.inf).max(axis=1)[labelled]
    wrists = examples.sight[labelled & examples.present[:, WRIST], WRIST]
    in_plain_view = best_views[(examples.active[labelled] == 0) | ~examples.present[labelled, WRIST]]
    return Sight(
        hand_logit=min(base.hand_logit, float(best_views.min()) - 2, float(wrists[:, 0].min(initial=np.inf)) - 2),
        sure_hand_logit=min(base.sure_hand_logit, float(np.quantile(in_plain_view, 0.01)) - 2),
        mirrored_logit=max(base.mirrored_logit, float(np.quantile(wrists[:, 1], 0.9)) if len(wrists) else -np.inf),
        min_sureness=0,
    )


@contextmanager
def _checkpoint(out: Path, base: Model, takes: list[Take], *job: object) -> Iterator[Path]:
    """Beside `out`, under a name that only the same job finds again. It stays if training is interrupted."""
    key = repr((job, str(base.folder), [(take.fingerprints, take.labels) for take in takes]))
    yield (path := out.with_name(f".{out.name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}.checkpoint"))
    path.unlink()


def _with_pytorch(module: str, need: str) -> ModuleType:
    if not all(map(importlib.util.find_spec, ("torch", "timm", "onnxscript"))):
        raise WearcamError(f"{need} needs PyTorch; in wearcam's folder run pip install '.[train]'")
    return importlib.import_module(f"wearcam.learning.finetuning.{module}")


def _headless(manifest: Manifest, draft: Path, feature_count: int, gesture_count: int, object_count: int) -> Manifest:
    """Until heads are fitted, every view counts as showing a hand."""
    changes = {
        "sight": _NO_DOUBTS,
        "names": Names(("",) * gesture_count, ("",) * object_count, None),
        "change_detector": ChangeWeights(weights=[0] * feature_count, bias=-1),
    }
    write_manifest(draft, manifest := manifest.model_copy(update=changes))
    return manifest


def _fit_states(
    base: Model, takes: list[Take], draft: Path, out: Path, settings: CoreSettings, fold_count: int, finetune_steps: int
) -> tuple[Manifest, Confusion]:
    provider = base.demanded_provider
    (draft / folders.HEADS).unlink(missing_ok=True)
    (draft / folders.TEMPLATE).write_bytes(cv2.imencode(".png", fit_templates(takes))[1].tobytes())
    manifest = _headless(base.manifest, draft, *base.output_counts)
    examples = collect(Model(draft, provider), takes, settings, keeps_pictures=bool(finetune_steps))
    folds = list(examples.folds(fold_count))
    if finetune_steps:
        # The net never sees the last fold, which alone can then choose and calibrate the heads.
        with _checkpoint(out, base, takes, "state", finetune_steps) as checkpoint:
            own_rig = _with_pytorch("own_rig", "--finetune")
            counts = own_rig.finetune(base.folder, examples, folds[-1][0], finetune_steps, checkpoint, draft)
        manifest = _headless(manifest, draft, base.output_counts[0], *counts)
        examples = collect(Model(draft, provider), takes, settings)
        folds = list(examples.folds(fold_count))[-1:]
    fit = fit_heads(examples, folds)
    if fit is None:
        raise WearcamError(
            "no camera shows the hands both free and active in the labelled time; check the labels with wearcam label"
        )
    feature_count = decoder_features(fit.inputs[:1], np.zeros(1)).shape[1]
    detector, decoder = fit_decoder(_sequences(examples, fit), base.manifest.decoder, settings.max_lag_s, feature_count)
    changes = {
        "sight": _taught_sight(base.manifest.sight, examples),
        "names": Names(examples.gestures, examples.objects, _MIN_NAME_CONFIDENCE),
        "decoder": decoder,
        "change_detector": ChangeWeights.of(detector),
    }
    (draft / folders.HEADS).write_bytes(fit.heads.to_bytes())
    return manifest.model_copy(update=changes), _held_out(examples, fit)


def train(
    base: Model,
    takes: list[Take],
    out: Path,
    settings: CoreSettings,
    fold_count: int = 4,
    finetune_steps: int = 0,
    mask_steps: int = 0,
) -> Confusion:
    """With `mask_steps`, takes that have masks train the multi-encoder net, and labels are then optional."""
    masked = [take for take in takes if mask_steps and take.has_masks and take.sources.keys() & set(MEASURING)]
    labelled = [take for take in takes if take.labels]
    if labelled or not masked:
        check_amounts(labelled)
    if finetune_steps:
        _with_pytorch("own_rig", "--finetune")
    out, manifest, confusion = out.resolve(), base.manifest, Confusion()
    with _replacing(out) as draft:
        for name in _MODEL_FILES:
            if (base.folder / name).exists():
                shutil.copyfile(base.folder / name, draft / name)
        if masked:
            with _checkpoint(out, base, masked, "masks", mask_steps) as checkpoint:
                multimodal = _with_pytorch("multimodal", "learning from masks, which --no-masks skips,")
                multimodal.train_multimodal(base, masked, mask_steps, checkpoint, draft)
        if labelled:
            manifest, confusion = _fit_states(base, labelled, draft, out, settings, fold_count, finetune_steps)
        trained_on = {*manifest.trained_on, *(each for take in (*masked, *labelled) for each in take.fingerprints)}
        write_manifest(draft, manifest.model_copy(update={"name": out.name, "trained_on": sorted(trained_on)}))
        Model(draft, base.demanded_provider)
    return confusion
