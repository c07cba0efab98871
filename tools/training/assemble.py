"""Makes a whole model folder of the two nets: the template, the change detector and the decoder's settings."""

import itertools
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from tools.simulator.grasps import GRASPS
from tools.simulator.materials import Palette
from tools.simulator.objects import KINDS
from tools.simulator.recording import write_recording
from tools.simulator.renderer import Renderer
from tools.simulator.scene import FOREARM_LABEL_STEP, HAND_LABELS, Mount, Scene
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.decoding.hand import Names
from wearcam.decoding.model import DecoderSettings
from wearcam.learning.decoder_fit import Sequence, candidate_figures, decoding_merit, fit_change_detector
from wearcam.learning.trace import Trace
from wearcam.perception.alignment import THUMBNAIL_PX
from wearcam.perception.model import TEMPLATE, ChangeWeights, Manifest, Model, Sight, write_manifest
from wearcam.perception.pictures import resized
from wearcam.pipeline import DEFAULT_MAX_LAG_S
from wearcam.replay import Replay
from wearcam.vocabulary import HANDS, ROLES, Role

_SIGHT = Sight(hand_logit=-3, sure_hand_logit=4, mirrored_logit=2, min_sureness=0.35)
TUNING_SEEDS, TEST_SEEDS = range(1000, 1008), range(2000, 2008)  # the stills use seeds from 0
_MAX_CANDIDATES_PER_CHANGE = 2.6
_STARTING_POINT = DecoderSettings(
    change_span_s=0.085,
    suppression_s=0.135,
    change_threshold=0,
    contrary_evidence_s=0.12,
    pairwise_weight_s=0.1,
    min_similarity=0.5,
    commit_margin_s=0.25,
)


def rendered_recordings(work: Path, seeds: range) -> list[Path]:
    folders = [work / "recordings" / str(seed) for seed in seeds]
    for seed, folder in zip(seeds, folders, strict=True):
        if not (folder / "labels.csv").exists():
            write_recording(folder, seed, seconds=16)
    return folders


def sequences(model: Model, recordings: list[Path], roles: tuple[Role, ...] = ROLES) -> list[Sequence]:
    config, found = Config(), []
    for recording in recordings:
        take = open_take(config, recording).only(roles)
        trace = Trace.of(Replay(model, take.sources, config.core))
        found += [Sequence.labelled(seen, take.labels, hand) for hand in HANDS if (seen := trace.samples(hand))]
    return found


def reference_template() -> np.ndarray:
    """The mean stable mask and median picture of empty hands on the reference rig."""
    rng = np.random.default_rng(3000)
    palette, planes = Palette(rng), []
    renderer = Renderer(palette.textures)
    for _ in range(30):
        scene = Scene(rng, palette, duration_s=30)
        arm = scene.arms["right"]
        arm.mount = Mount()
        times_s = [t_s for t_s in np.arange(0, 30, 0.25) if not arm.script.held(t_s)][:48]
        pictures, labels = zip(
            *(scene.render(renderer, t_s, {"right": (96, 56)})["right"] for t_s in times_s), strict=True
        )
        # The true outline stands in for the stable mask, which a plain table would leak into.
        mostly_hand = (
            np.isin(labels, [HAND_LABELS["right"], HAND_LABELS["right"] + FOREARM_LABEL_STEP]).mean(axis=0) > 0.6
        )
        both = np.dstack([mostly_hand * 255.0, np.median(pictures, axis=0).mean(axis=-1)])
        planes.append(resized(both, (THUMBNAIL_PX, THUMBNAIL_PX)))
    renderer.close()
    return np.dstack([np.mean(planes, axis=0), np.zeros((THUMBNAIL_PX, THUMBNAIL_PX))]).astype(np.uint8)


def tune_decoder(recordings: list[Path], folder: Path) -> None:
    model = Model(folder)
    three_cameras, head_only = sequences(model, recordings), sequences(model, recordings, ("head",))
    detector = fit_change_detector(three_cameras + head_only, _STARTING_POINT.change_span_s)
    # The paper wants high recall here, so take the lowest threshold that does not flood the decoder.
    thresholds = (
        replace(_STARTING_POINT, change_threshold=threshold) for threshold in np.arange(-2, 6, 0.125).tolist()
    )
    settings = next(
        each for each in thresholds if candidate_figures(three_cameras, detector, each)[1] <= _MAX_CANDIDATES_PER_CHANGE
    )
    options = [
        replace(settings, pairwise_weight_s=weight_s, commit_margin_s=2 * weight_s, min_similarity=floor)
        for weight_s, floor in itertools.product((0.04, 0.07, 0.1, 0.15), (0.5, 1))
    ]
    merits = [
        sum(decoding_merit(group, detector, each, DEFAULT_MAX_LAG_S) for group in (three_cameras, head_only))
        for each in options
    ]
    changes = {"decoder": options[int(np.argmax(merits))], "change_detector": ChangeWeights.of(detector)}
    write_manifest(folder, model.manifest.model_copy(update=changes))


def complete_model(folder: Path, clips: list[Path], rendered: list[Path]) -> None:
    """`folder` holds the nets, which were trained on `clips`. The decoder is tuned on rendered recordings alone."""
    from wearcam.learning.finetuning import nets

    if not (folder / TEMPLATE).exists():
        cv2.imwrite(str(folder / TEMPLATE), np.concatenate([reference_template()] * len(HANDS)))
    manifest = Manifest(
        name="default",
        view_size_px=nets.VIEW_SIZE_PX,
        segmentation_size_px=nets.SEGMENTER_SIZE_PX,
        sight=_SIGHT,
        # Learnt on rendered pictures and never checked on real ones, so never published.
        names=Names(tuple(GRASPS), tuple(KINDS), min_confidence=None),
        decoder=_STARTING_POINT,
        sha256={},
        trained_on=sorted(each for clip in clips for each in open_take(Config(), clip).fingerprints),
        change_detector=ChangeWeights(weights=[0] * nets.EMBEDDING_SIZE, bias=-1),
    )
    write_manifest(folder, manifest)
    tune_decoder(rendered, folder)
