"""The steps of `wearcam teach`, the labels that they give, and advice on what to add."""

from collections.abc import Iterable
from dataclasses import dataclass

from wearcam.errors import WearcamError
from wearcam.recording.episodes import Episode
from wearcam.recording.labels import Label
from wearcam.vocabulary import Hand

PAPER_GRASPS = (
    *("press", "large-diameter", "lateral-tripod", "parallel-extension", "thumb-2-finger", "thumb-4-finger"),
    *("thumb-index-finger", "precision-disk", "lateral-pinch", "tripod", "medium-wrap", "light-tool"),
)
_REACTION_S = 1.0  # on top of the countdown, in which the wearer already moves
_ANTICIPATION_S = 0.3
_GOOD_RECALL = 0.9


@dataclass(frozen=True)
class Thing:
    name: str
    grasp: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Thing":
        """From `cup`, `cup:medium-wrap`, or `cup:11` for the paper's eleventh grasp."""
        name, _, grasp = (part.strip() for part in text.partition(":"))
        if not name or not (name + grasp).isprintable() or len(text) > 100:
            raise WearcamError(
                f"{text!r} is not an object's name; write it as cup, or with its grasp as cup:medium-wrap"
            )
        if grasp.isdecimal():
            if not 1 <= int(grasp) <= len(PAPER_GRASPS):
                raise WearcamError(f"{text}: the grasps are numbered 1 to {len(PAPER_GRASPS)}")
            grasp = PAPER_GRASPS[int(grasp) - 1]
        return cls(name, grasp or None)


def parse_things(texts: Iterable[str]) -> list[Thing]:
    if things := [Thing.parse(part) for text in texts for part in text.split(",") if part.strip()]:
        return things
    raise WearcamError("no object was named; try wearcam teach cup pen")


@dataclass(frozen=True)
class Pacing:
    rounds: int = 3
    step_s: float = 4.5
    countdown_s: float = 2.0


@dataclass(frozen=True)
class Step:
    thing: Thing
    holder: Hand | None  # None: both hands are empty, beside the thing

    @property
    def headline(self) -> str:
        return f"{self.holder.upper()} HAND" if self.holder else "EMPTY"

    @property
    def instruction(self) -> str:
        if not self.holder:
            return f"Put the {self.thing.name} down. Move both empty hands over it and around it: open, half closed, as fists."
        grasp = f" in a {self.thing.grasp} grasp" if self.thing.grasp else ""
        return f"Hold the {self.thing.name} in your {self.holder} hand{grasp}, and move it about the same place. Keep the other hand empty."


def plan(things: list[Thing], hands: list[Hand], rounds: int) -> list[Step]:
    """Every round has every thing, so that any round can be kept back. Empty steps share each hold's background."""
    return [Step(thing, holder) for _ in range(rounds) for thing in things for holder in (None, *hands)]


def labels_of(steps: list[Step], episodes: list[Episode], hands: list[Hand]) -> list[Label]:
    """Each finished step's episode, less the time in which the wearer may still have been on the way."""
    labels = []
    for step, episode in zip(steps, episodes, strict=False):
        if episode.end_s is not None and not episode.discarded:
            length_s = episode.end_s - episode.start_s
            span = (
                round(episode.start_s + min(_REACTION_S, length_s / 3), 3),
                round(episode.end_s - min(_ANTICIPATION_S, length_s / 10), 3),
            )
            held = "active", step.thing.grasp, step.thing.name
            labels += [
                Label(hand, *span, *(held if hand == step.holder else ("free", None, None)))
                for hand in hands
                if span[0] < span[1]
            ]
    return sorted(labels, key=lambda label: (label.hand, label.start_s))


def advice(confusion: dict[str, dict[str, dict[str, float]]]) -> list[str]:
    """What to add, from each task's held-out confusion."""
    if len(confusion.get("state", ())) < 2:
        return ["Too little was labelled to hold any back for a test. Add more of both states."]
    lines = []
    for task, rows in confusion.items():
        for true, row in rows.items():
            if row.get(true, 0) >= _GOOD_RECALL * sum(row.values()):
                continue
            if task != "state":
                rival = max((found for found in row if found != true), key=row.__getitem__)
                lines.append(
                    f"The {task} {true} is taken for {rival}. Teach both again, turning them to show every side."
                )
            elif true == "free":
                lines.append(
                    "Empty hands are taken for holding. Teach again with empty hands close over the objects, and as fists."
                )
            else:
                lines.append(
                    "Holds are missed. Check that the cameras see what is held, then teach again in more places and positions."
                )
    return lines or [
        "Nothing is confused. To widen the model, teach more objects, or the same ones in another place or light."
    ]
