"""Episodes, from the marks that the user set while recording."""

from dataclasses import dataclass, replace
from typing import Literal

MarkKind = Literal["start", "end", "discard", "task"]
MAX_TASK_LENGTH = 1000


@dataclass(frozen=True)
class Episode:
    start_s: float
    end_s: float | None  # None if the recording ended first
    task: str = ""
    discarded: bool = False


class Episodes:
    """`discard` applies to the open episode, else to the last. A task applies to the open one and all later."""

    def __init__(self) -> None:
        self.all: list[Episode] = []
        self._task = ""

    @property
    def is_open(self) -> bool:
        return bool(self.all) and self.all[-1].end_s is None

    def mark(self, t_s: float, kind: MarkKind, task: str = "") -> None:
        self._task = task or self._task
        if kind != "task" and self.is_open:
            self.all[-1] = replace(self.all[-1], end_s=t_s)
        if kind == "start":
            self.all.append(Episode(t_s, None, self._task))
        elif self.all and kind == "discard":
            self.all[-1] = replace(self.all[-1], discarded=True)
        elif self.all and task and (kind == "end" or self.is_open):
            self.all[-1] = replace(self.all[-1], task=task)
