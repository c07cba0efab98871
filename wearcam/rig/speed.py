"""Measures what rate this computer will hold."""

import itertools
import time
from pathlib import Path

from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_replay, open_take
from wearcam.rig.checks import Finding
from wearcam.vocabulary import ROLES

_WARM_UP_TICKS, _MEASURING_S = 3, 1.5
_HEADROOM = 0.7  # real cameras' pictures are larger than the sample's


def speed_finding(config: Config, sample: Path) -> Finding:
    """From replaying `sample` with this rig's roles, model and provider."""
    roles = tuple(role for role in ROLES if config.cameras.by_slot[role].source) or ROLES
    plain = Config(model=config.model, provider=config.provider, rest=False)
    replay = open_replay(plain, open_take(plain, sample).only(roles).sources)
    with replay.cameras:
        steps = map(replay.pipeline.step, replay.cameras)  # on one thread, as in the daemon
        list(itertools.islice(steps, _WARM_UP_TICKS))
        start_s = time.monotonic()
        count = 1 + sum(1 for _ in itertools.takewhile(lambda _: time.monotonic() < start_s + _MEASURING_S, steps))
        rate_hz = _HEADROOM * count / (time.monotonic() - start_s)
    if rate_hz >= config.max_rate_hz:
        return Finding("speed", f"this computer holds {config.max_rate_hz:g} Hz, and could do about {rate_hz:.0f}")
    quicker = 'try provider = "int8", ' * (
        replay.pipeline.model.state_net.provider == "cpu" and config.provider != "int8"
    )
    fix = f"close other programs, {quicker}or set max_rate_hz = {max(int(rate_hz), 2)}"
    return Finding(
        "speed",
        f"this computer holds about {rate_hz:.0f} Hz of the {config.max_rate_hz:g} asked for",
        fix,
        is_fatal=False,
    )
