"""Naming with no teaching, on the real clips that have object labels."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tools.training import sources
from wearcam.daemon.config import Config, NamesConfig
from wearcam.daemon.wiring import load_lexicon, open_take
from wearcam.learning.trace import Trace
from wearcam.naming import Namer
from wearcam.perception.model import Model
from wearcam.recording.labels import names_at
from wearcam.replay import Replay
from wearcam.vocabulary import HANDS

TUNING_SETS = (
    "taco-head",
    "dexumi-wrist",
    "pour-head",
    "egoloc-head",
)  # the crop and the confidence were chosen on these


def word_figures(model: Model, data: Path, naming_model: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every object in any label is a candidate. A labelled hold takes the name that most of its frames end up with."""
    takes = {name: [open_take(Config(), clip) for clip in sources.clips(data, [name])] for name in sources.CLIP_SETS}
    words = sorted({label.object for own in takes.values() for take in own for label in take.labels if label.object})
    config = Config(names=NamesConfig(words=words, model=str(naming_model)))
    lexicon, tallies = load_lexicon(config), dict[str, Counter[str]]()
    assert lexicon
    for name, take in (
        (name, take) for name, own in takes.items() for take in own if any(label.object for label in take.labels)
    ):
        trace = Trace.of(Replay(model, take.sources, config.core, namer=Namer(lexicon, waits=True)))
        for hand in HANDS:
            truth, found = names_at(take.labels, hand, trace.times_s, "object"), trace.published_names(hand, "object")
            for thing in set(truth) - {""}:
                given = Counter(filter(None, found[truth == thing])).most_common(1)
                for group in (name, "tuning sets" if name in TUNING_SETS else "other sets"):
                    tallies.setdefault(group, Counter())[
                        "nil" if not given else "right" if given[0][0] == thing else "wrong"
                    ] += 1
    for group, tally in tallies.items():
        named = tally["right"] + tally["wrong"]
        shares = {
            "nil_share": tally["nil"] / tally.total(),
            "right_where_named": tally["right"] / named if named else np.nan,
        }
        yield f"words, {group}", {"words": len(words), "holds": tally.total(), **shares}
