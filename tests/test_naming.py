import os
import threading
import time
from pathlib import Path

import pytest

from tests.support import DEMO, refusal, replayed
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_sources
from wearcam.naming import Namer
from wearcam.pipeline import CoreSettings
from wearcam.replay import Replay


class SlowLexicon:
    """Stands in for SigLIP, and answers only once it is let."""

    def __init__(self):
        self.may_answer, self.asked = threading.Event(), []

    def load(self):
        pass

    def name(self, pictures):
        self.asked.append(pictures[0].shape)
        self.may_answer.wait(60)
        time.sleep(0.01)
        return "cup"


def events(model, namer=None):
    return list(Replay(model, open_sources(Config(), DEMO, {}), CoreSettings(max_rate_hz=5), namer=namer).events())


def states(found):
    return [(event.hand, event.kind, event.t_s, event.decided_s) for event in found if event.kind != "update"]


def test_each_hold_is_named_once_by_an_update_and_no_state_event_moves(model):
    plain, lexicon = events(model), SlowLexicon()
    assert states(events(model, Namer(lexicon, waits=False))) == states(plain)  # while the answer never comes
    lexicon.may_answer.set()
    lexicon.asked.clear()
    named = events(model, Namer(lexicon, waits=True))
    assert states(named) == states(plain)
    updates = [(event.hand, event.grasp_id) for event in named if event.kind == "update" and event.object == "cup"]
    assert len(updates) == len(set(updates)) == len(lexicon.asked) >= 4
    for hand in ("left", "right"):
        times_s = [event.t_s for event in named if event.hand == hand]
        assert times_s == sorted(times_s)


def test_the_daemon_never_downloads_the_model(tmp_path):
    (tmp_path / "config.toml").write_text('names.words = ["cup"]')
    assert "run wearcam download-names" in refusal("run", DEMO, "--config", tmp_path / "config.toml")


@pytest.mark.skipif(
    not os.environ.get("WEARCAM_NAMES"), reason="set WEARCAM_NAMES to what wearcam download-names wrote"
)
def test_siglip_names_a_real_thing(data, tmp_path):
    folder = Path(os.environ["WEARCAM_NAMES"]).absolute()
    (tmp_path / "config.toml").write_text(f'[names]\nwords = ["hammer", "tennis-ball", "mug"]\nmodel = "{folder}"')
    found = replayed(data / "state/egotouch-3cam/tennis", "--config", tmp_path / "config.toml")
    assert {event["object"] for event in found} == {None, "tennis-ball"}
