"""Gives each hold a name from the user's words, worked out in a thread so that no state event waits for it."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from wearcam.decoding.hand import Decision
from wearcam.errors import cause_of
from wearcam.perception.perceiver import Perception
from wearcam.perception.regions import crop_region
from wearcam.perception.watcher import Look
from wearcam.perception.words import PICTURE_PX, Lexicon
from wearcam.ticks import Tick
from wearcam.vocabulary import HANDS, NS_PER_S, Hand

_ASK_AFTER_NS = NS_PER_S // 2  # from the grasp: by then the thing has left the table
_APPLY_AFTER_NS = 600_000_000
_HEAD_SIDE_PX = 480
_CROP_MARGIN = 1.4  # a bowl or a board is larger than the state net's crop
log = logging.getLogger(__name__)


def hold_pictures(look: Look, hand: Hand) -> Callable[[], list[np.ndarray]]:
    """A call that gives a hand-centred crop of the head view, or else the wrist view."""
    region = look.found.hand_map.regions[HANDS.index(hand)] if look.found and "head" in look.pictures else None
    if region and (frame := look.tick.views["head"].frame):
        return lambda: [
            crop_region(picture, region, PICTURE_PX, _CROP_MARGIN)
            for picture in [frame.decode(_HEAD_SIDE_PX)]
            if picture is not None
        ]
    return lambda: [look.pictures[hand]] if hand in look.pictures else []


class Namer:
    """Replay `waits` for each name, and so gives the events of a live run that kept up."""

    def __init__(self, lexicon: Lexicon, waits: bool) -> None:
        self._lexicon, self._waits = lexicon, waits
        self._worker = ThreadPoolExecutor(1, "names")
        self._worker.submit(lexicon.load)
        self._latest: dict[Hand, Decision] = {}
        self._since_ns: dict[Hand, int] = {}
        self._asked: dict[Hand, tuple[int | None, int, Future[str | None]]] = {}  # the hold, when it is due, its name
        self._names: dict[Hand, tuple[int | None, str | None]] = {}

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _name(self, pictures: Callable[[], list[np.ndarray]]) -> str | None:
        try:
            return self._lexicon.name(shown) if (shown := pictures()) else None
        except Exception as error:  # the states matter more
            log.error("naming failed: %s", cause_of(error))
            return None

    def _update(self, hand: Hand, t_ns: int) -> list[Decision]:
        """The name that was asked for, if it is ready and still of use."""
        grasp_id, _, future = self._asked[hand]
        if not (self._waits or future.done()):
            return []
        del self._asked[hand]
        self._names[hand], latest = (grasp_id, future.result()), self._latest[hand]
        if (latest.state, latest.grasp_id, latest.object) != ("active", grasp_id, None) or not future.result():
            return []
        return [replace(latest, kind="update", t_ns=max(t_ns, latest.t_ns), object=future.result())]

    def step(
        self, hand: Hand, tick: Tick, perception: Perception | None, decisions: list[Decision], final_ns: int
    ) -> list[Decision]:
        """`decisions` with names filled in. No decision that is still pending can be dated before `final_ns`."""
        named = []
        if hand in self._asked and (
            tick.t_ns >= self._asked[hand][1] or any(each.state != "active" for each in decisions)
        ):
            named += self._update(hand, min([final_ns, *(each.t_ns for each in decisions)]))
        for decision in decisions:
            grasp_id, name = self._names.get(hand, (None, None))
            is_named_hold = decision.state == "active" and decision.grasp_id == grasp_id
            named.append(replace(decision, object=decision.object or name) if is_named_hold else decision)
            if decision.state == "active" and decision.kind != "update":
                self._since_ns[hand] = decision.t_ns
        if named:
            self._latest[hand] = named[-1]
        latest = self._latest.get(hand)
        is_due = (
            latest
            and latest.state == "active"
            and not latest.object
            and tick.t_ns >= self._since_ns[hand] + _ASK_AFTER_NS
        )
        if (
            is_due
            and latest
            and perception
            and hand not in self._asked
            and self._names.get(hand, (None,))[0] != latest.grasp_id
        ):
            future = self._worker.submit(self._name, hold_pictures(perception.look, hand))
            self._asked[hand] = latest.grasp_id, tick.t_ns + _APPLY_AFTER_NS, future
        return named
