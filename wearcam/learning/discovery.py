"""Finds object categories by clustering holds (HandCam 3.7)."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster import hierarchy

from wearcam.decoding.hand import Sighting
from wearcam.errors import WearcamError
from wearcam.learning.takes import Take
from wearcam.learning.trace import Trace, stretches
from wearcam.perception.heads import HEAD, POOLED_SIZE, WRIST
from wearcam.perception.model import Model
from wearcam.perception.words import Lexicon
from wearcam.pipeline import CoreSettings
from wearcam.recording.labels import Label, names_at, states_at
from wearcam.replay import Replay
from wearcam.vocabulary import HANDS, Hand

MAX_HOLDS = 10_000  # clustering takes memory as the square of this
_SAMPLE_PERIOD_S = 0.25
_RATE_HZ = 10
_MIN_HOLD_S = 0.3
_NAMED_HOLDS = 6
_MAX_COSINE_DISTANCE = 0.75
_SHEET_COLUMNS, _SHEET_HOLDS, _TILE_PX = 6, 24, 160


@dataclass(frozen=True)
class Hold:
    recording: str
    hand: Hand
    start_s: float
    end_s: float


@dataclass(frozen=True)
class SeenHold:
    hold: Hold
    features: np.ndarray  # (2, pooled features), NaN for a view that never showed it
    picture: np.ndarray
    truth: Counter[str]  # frames by labelled object; "" counts those labelled free


def _holds_in(model: Model, take: Take, settings: CoreSettings) -> tuple[list[SeenHold], Counter[str]]:
    """The holds that the model finds, and all the frames that have an object label."""
    replay, trace = Replay(model, take.sources, replace(settings, max_rate_hz=_RATE_HZ), take.folder.name), Trace()
    sampled: dict[Hand, list[tuple[int, np.ndarray, bytes]]] = {hand: [] for hand in HANDS}
    for messages in replay:
        trace.add(messages, perception := replay.pipeline.perception)
        for hand, seen in perception.hands.items() if perception else ():
            is_due = (
                not sampled[hand]
                or trace.tick_times_s[-1] - trace.tick_times_s[sampled[hand][-1][0]] >= _SAMPLE_PERIOD_S
            )
            if perception and is_due and isinstance(seen, Sighting) and seen.sample.scores[1] > 0.5:
                views = perception.views[hand]
                features = np.where(views.present[:, None], views.descriptors[:, :POOLED_SIZE], np.nan).astype(
                    np.float16
                )
                jpeg = cv2.imencode(".jpg", views.pictures.get(WRIST, views.pictures.get(HEAD, np.zeros(0))))[
                    1
                ].tobytes()
                sampled[hand].append((len(trace.tick_times_s) - 1, features, jpeg))
    times_s, holds, labelled = trace.times_s, [], Counter[str]()
    for hand in HANDS:
        things, states = names_at(take.labels, hand, times_s, "object"), states_at(take.labels, hand, times_s)
        labelled.update(filter(None, things))
        ticks = [tick for tick, _, _ in sampled[hand]]
        for start, end in stretches(trace.online(hand) == 1):
            inside = sampled[hand][slice(*np.searchsorted(ticks, [start, end]))]
            if inside and times_s[end - 1] - times_s[start] >= _MIN_HOLD_S:
                hold = Hold(
                    str(take.folder.resolve()), hand, round(float(times_s[start]), 3), round(float(times_s[end - 1]), 3)
                )
                features = (
                    np.ma.masked_invalid([each for _, each, _ in inside]).astype(np.float32).mean(axis=0).filled(np.nan)
                )
                picture = np.asarray(
                    cv2.imdecode(np.frombuffer(inside[len(inside) // 2][2], np.uint8), cv2.IMREAD_COLOR)
                )
                truth = Counter(
                    thing.casefold()
                    for thing, state in zip(things[start:end], states[start:end], strict=True)
                    if thing or state == 0
                )
                holds.append(SeenHold(hold, features, picture, truth))
    return holds, labelled


def purity(clusters: list[list[SeenHold]], labelled_frames: int) -> float | None:
    """Frames of each cluster's commonest object, over all frames with an object label.

    The paper's variant ignores free hands in the same way: a cluster that is mostly free earns nothing,
    and a hold that was missed counts against it.
    """
    tallies = (sum((seen.truth for seen in cluster), Counter[str]()).most_common(1) for cluster in clusters)
    return (
        sum(count for tally in tallies for name, count in tally if name) / labelled_frames if labelled_frames else None
    )


def discover(
    model: Model, takes: list[Take], settings: CoreSettings, count: int | None
) -> tuple[list[list[SeenHold]], float | None]:
    """Clusters, the largest first, and their purity."""
    found = [_holds_in(model, take, settings) for take in takes]
    holds = [hold for own, _ in found for hold in own]
    if not 0 < len(holds) <= MAX_HOLDS:
        raise WearcamError(
            f"the model found {len(holds)} holds, and 1 to {MAX_HOLDS} can be clustered; give other recordings, or teach it first"
        )
    numbers = np.ones(len(holds), int)
    if len(holds) > 1:
        # Centred, since all holds share the hand itself. The constant keeps a hold at the very mean comparable.
        features = np.ma.masked_invalid([hold.features.ravel() for hold in holds])
        tree = hierarchy.linkage((features - features.mean(axis=0)).filled(0) + 1e-6, "average", "cosine")
        numbers = (
            hierarchy.fcluster(tree, count, "maxclust")
            if count
            else hierarchy.fcluster(tree, _MAX_COSINE_DISTANCE, "distance")
        )
    clusters = sorted(
        ([holds[index] for index in np.flatnonzero(numbers == number)] for number in np.unique(numbers)),
        key=len,
        reverse=True,
    )
    return clusters, purity(clusters, sum(labelled.total() for _, labelled in found))


def suggested_name(lexicon: Lexicon, cluster: list[SeenHold]) -> str | None:
    return lexicon.name([seen.picture for seen in cluster[:: -(-len(cluster) // _NAMED_HOLDS)]])


def write_contact_sheet(path: Path, cluster: list[SeenHold]) -> None:
    shown = [cluster[index] for index in np.unique(np.linspace(0, len(cluster) - 1, _SHEET_HOLDS).astype(int))]
    columns, cell_height = min(len(shown), _SHEET_COLUMNS), _TILE_PX + 24
    sheet = np.full(
        (-(-len(shown) // columns) * cell_height + 4, columns * (_TILE_PX + 4) + 4, 3), (28, 23, 20), np.uint8
    )
    for index, seen in enumerate(shown):
        top, left = 4 + index // columns * cell_height, 4 + index % columns * (_TILE_PX + 4)
        sheet[top : top + _TILE_PX, left : left + _TILE_PX] = cv2.resize(seen.picture, (_TILE_PX, _TILE_PX))
        caption = f"{seen.hold.hand} {seen.hold.start_s:.1f} to {seen.hold.end_s:.1f} s"
        cv2.putText(
            sheet,
            caption,
            (left + 2, top + _TILE_PX + 15),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.4,
            (240, 235, 232),
            1,
            cv2.LINE_AA,
        )
    path.write_bytes(cv2.imencode(".jpg", sheet)[1].tobytes())


def with_named_holds(labels: list[Label], holds: list[Hold], name: str) -> list[Label]:
    """Existing labels win: a hold fills unlabelled time, and names active time that had no object."""
    for hold in holds:
        kept, at_s = [], hold.start_s
        for label in sorted(labels, key=lambda label: label.start_s):
            if label.hand != hold.hand or label.end_s <= hold.start_s or label.start_s >= hold.end_s:
                kept.append(label)
                continue
            kept.append(Label(hold.hand, at_s, label.start_s, "active", None, name))
            at_s = label.end_s
            if label.state == "active" and not label.object:
                inside = replace(
                    label, start_s=max(label.start_s, hold.start_s), end_s=min(label.end_s, hold.end_s), object=name
                )
                kept += [replace(label, end_s=inside.start_s), inside, replace(label, start_s=inside.end_s)]
            else:
                kept.append(label)
        labels = [
            label
            for label in (*kept, Label(hold.hand, at_s, hold.end_s, "active", None, name))
            if label.start_s < label.end_s
        ]
    return sorted(labels, key=lambda label: (label.hand, label.start_s))
