"""Draws the README's picture: what the default model makes of the simulated demo."""

from pathlib import Path

import cv2
import numpy as np

from wearcam.capture.seeking import Seeker
from wearcam.cli.demo import DEMO_RECORDING
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.learning.trace import Trace, stretches
from wearcam.perception.model import Model
from wearcam.perception.segmentation import colour_map
from wearcam.pipeline import CoreSettings
from wearcam.replay import Replay
from wearcam.vocabulary import HANDS

_MOMENT_S = 2.7
_VIEW_PX = (400, 225)
_PAGE, _TEXT = (28, 23, 20), (240, 235, 232)
_STATES = {"free": (232, 155, 76), "active": (61, 160, 242)}


def _write(picture: np.ndarray, text: str, x: int, y: int, colour: tuple[int, int, int] = _TEXT) -> None:
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)


def main() -> None:
    model, take = Model(), open_take(Config(), DEMO_RECORDING)
    trace = Trace.of(Replay(model, take.sources, CoreSettings()))
    tick, picture = int(np.searchsorted(trace.times_s, _MOMENT_S)), np.full((356, 1232, 3), _PAGE, np.uint8)
    for column, role in enumerate(("left", "head", "right")):
        source = next(source for slot, source in take.footage.items() if slot == role)
        view, left = cv2.resize(np.asarray(Seeker(source).picture(_MOMENT_S, 999)), _VIEW_PX), 8 + 408 * column
        if role == "head":
            outlines = cv2.findContours(
                colour_map(model, view).mask(_VIEW_PX), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
            )[0]
            cv2.drawContours(view, outlines, -1, _TEXT, 1, cv2.LINE_AA)
            _write(picture, "head (simulated footage)", left, 258)
        picture[8:233, left : left + 400] = view
    for row, hand in enumerate(HANDS):
        states, top = trace.online(hand), 280 + 36 * row
        now = list(_STATES)[states[tick]]
        _write(picture, f"{hand} wrist: {now}", 8 + 816 * row, 258, _STATES[now])
        _write(picture, hand, 8, top + 20)
        for code, colour in enumerate(_STATES.values()):
            for start, end in 70 + stretches(states == code) * 1154 // len(states):
                picture[top : top + 28, start : end - 1] = colour
    playhead = 70 + tick * 1154 // len(trace.times_s)
    picture[274:350, playhead : playhead + 2] = _TEXT
    cv2.imwrite(str(Path(__file__).parents[1] / "docs" / "demo.jpg"), picture)


if __name__ == "__main__":
    main()
