"""The figures of a hand-use report. Only time in which a hand's state was known is in a denominator."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

import numpy as np

from wearcam.results.history import History
from wearcam.vocabulary import HANDS, Hand

DAY_S, BIN_S = 86_400, 60
_FREE, _ACTIVE, _UNKNOWN, _PAUSED = range(4)
_CODES = {"free": _FREE, "active": _ACTIVE, "unknown": _UNKNOWN}


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None


@dataclass
class Use:
    """Sums over some stretch of time."""

    seconds: np.ndarray = field(default_factory=lambda: np.zeros((4, 4)))  # by the left's code and the right's
    holds: Counter[tuple[Hand, str | None, str | None]] = field(default_factory=Counter)
    held_s: defaultdict[tuple[Hand, str | None, str | None], float] = field(default_factory=lambda: defaultdict(float))
    is_synchronised: bool = True

    def add(self, other: "Use") -> "Use":
        self.seconds = self.seconds + other.seconds
        self.holds.update(other.holds)
        for key, seconds in other.held_s.items():
            self.held_s[key] += seconds
        self.is_synchronised &= other.is_synchronised
        return self

    def _names(self, hand: Hand, position: int) -> list[dict[str, Any]]:
        totals: dict[str, list[float]] = defaultdict(lambda: [0, 0])
        for key, count in self.holds.items():
            if key[0] == hand and (name := key[position]):
                totals[name] = [totals[name][0] + count, totals[name][1] + self.held_s[key]]
        ranked = sorted(totals.items(), key=lambda entry: -entry[1][1])
        return [
            {"name": name, "interactions": count, "seconds": round(seconds, 2)} for name, (count, seconds) in ranked
        ]

    def _hand(self, hand: Hand) -> dict[str, Any]:
        free_s, active_s, unknown_s, _ = self.seconds.sum(axis=1 - HANDS.index(hand)).tolist()
        count, held_s = (
            sum(value for key, value in sums.items() if key[0] == hand) for sums in (self.holds, self.held_s)
        )
        return {
            "known_s": round(free_s + active_s, 2),
            "unknown_s": round(unknown_s, 2),
            "active_s": round(active_s, 2),
            "active_share": _share(active_s, free_s + active_s),
            "interactions": count,
            "interactions_per_hour": _share(3600 * count, free_s + active_s),
            "mean_interaction_s": _share(held_s, count),
            "grasps": self._names(hand, 1),
            "objects": self._names(hand, 2),
        }

    def figures(self) -> dict[str, Any]:
        left, right = (self._hand(hand) for hand in HANDS)
        shares, paused_s = (left["active_share"], right["active_share"]), self.seconds[_PAUSED, _PAUSED]
        return {
            "clock_synchronised": self.is_synchronised,
            "wear_s": round(float(self.seconds.sum() - paused_s), 2),
            "paused_s": round(float(paused_s), 2),
            "left_right_ratio": None if None in shares else _share(*shares),
            "both_active_s": round(float(self.seconds[_ACTIVE, _ACTIVE]), 2),
            "both_active_share": _share(self.seconds[_ACTIVE, _ACTIVE], self.seconds[:2, :2].sum()),
            "left": left,
            "right": right,
        }


def _pieces(history: History) -> Iterator[tuple[float, float, int, float, bool]]:
    """Start and end, cut at local midnight and at clock steps; the day, the time of day at the start, and its trust."""
    ends_s = [*(clock.from_s for clock in history.clocks[1:]), history.end_s]
    for clock, end_s in zip(history.clocks, ends_s, strict=False):
        first, last = (int((t_s + clock.local_offset_s) // DAY_S) for t_s in (clock.from_s, end_s))
        for day in range(first, last + 1):
            midnight_s = day * DAY_S - clock.local_offset_s
            if (start_s := max(clock.from_s, midnight_s)) < (stop_s := min(end_s, midnight_s + DAY_S)):
                yield start_s, stop_s, day, start_s - midnight_s, clock.is_synchronised


@dataclass
class Participant:
    name: str | None
    sources: list[str] = field(default_factory=list)
    days: dict[int, Use] = field(default_factory=lambda: defaultdict(Use))
    # For each day: seconds by hand, minute and code.
    minutes: dict[int, np.ndarray] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros((2, DAY_S // BIN_S, 4)))
    )

    def add(self, history: History) -> None:
        self.sources.append(str(history.source))
        spans = [history.spans(hand) for hand in HANDS]
        starts_s = [np.array([span.start_s for span in own]) for own in spans]
        codes = [
            np.array([_PAUSED if span.reason == "paused" else _CODES[span.state] for span in own]) for own in spans
        ]
        pieces = list(_pieces(history))
        for start_s, end_s, day, time_of_day_s, is_synchronised in pieces:
            inside = (own[slice(*np.searchsorted(own, [start_s, end_s]))] for own in starts_s)
            edges_s = np.unique(
                np.concatenate([np.arange(start_s - time_of_day_s % BIN_S, end_s, BIN_S), *inside, [end_s]]).clip(
                    start_s
                )
            )
            middles_s, lengths_s = (edges_s[1:] + edges_s[:-1]) / 2, np.diff(edges_s)
            left, right = (own[np.searchsorted(at_s, middles_s) - 1] for own, at_s in zip(codes, starts_s, strict=True))
            np.add.at(self.days[day].seconds, (left, right), lengths_s)
            self.days[day].is_synchronised &= is_synchronised
            minute = ((middles_s - start_s + time_of_day_s) // BIN_S).astype(int).clip(max=DAY_S // BIN_S - 1)
            np.add.at(self.minutes[day], ([[0], [1]], minute, [left, right]), lengths_s)
        piece_starts_s = [piece[0] for piece in pieces]
        for hold in history.holds() if pieces else ():  # counted on the day on which it began
            use = self.days[pieces[bisect.bisect_right(piece_starts_s, hold.start_s) - 1][2]]
            use.holds[hold.hand, hold.gesture, hold.object] += 1
            use.held_s[hold.hand, hold.gesture, hold.object] += hold.active_s

    def figures(self) -> dict[str, Any]:
        total = Use()
        for use in self.days.values():
            total.add(use)
        days = [
            {"date": str(date(1970, 1, 1) + timedelta(day)), **self.days[day].figures()} for day in sorted(self.days)
        ]
        return {"participant": self.name, "sources": self.sources, "total": total.figures(), "days": days}


def by_participant(histories: list[History], default_name: str | None) -> list[Participant]:
    """Time is counted once. With no name, only the logs of one folder are taken to be one person's."""
    logged = {history.run_id for history in histories if history.is_log}
    unique = {
        (
            history.run_id or history.source.resolve(),
            *(clock.local_offset_s for clock in itertools.islice(history.clocks, 1)),
        ): history
        for history in sorted(histories, key=lambda history: history.end_s)
        if history.is_log or history.run_id not in logged
    }
    people: dict[object, Participant] = {}
    for history in sorted(unique.values(), key=lambda history: str(history.source)):
        name, place = history.participant or default_name, history.source.resolve()
        people.setdefault(name or (place.parent if history.is_log else place), Participant(name)).add(history)
    return list(people.values())


def report_rows(people: list[dict[str, Any]]) -> list[list[Any]]:
    """A row for each hand on each day, and on all days together."""
    rows = []
    for person in people:
        for period in (*person["days"], {"date": "all", **person["total"]}):
            for hand in HANDS:
                own = {
                    key: "; ".join(f"{each['name']} ({each['interactions']})" for each in value)
                    if isinstance(value, list)
                    else value
                    for key, value in period[hand].items()
                }
                shared = {key: value for key, value in period.items() if key not in HANDS}
                rows.append(
                    {
                        "participant": person["participant"] or f"unnamed: {person['sources'][0]}",
                        **shared,
                        "hand": hand,
                        **own,
                    }
                )
    return [list(rows[0]), *(list(row.values()) for row in rows)]
