"""`labels.csv`: what each hand does in half-open intervals. Time with no row is unlabelled."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import cast

import numpy as np

from wearcam.errors import WearcamError
from wearcam.vocabulary import HANDS, Hand

COLUMNS = ("hand", "start_s", "end_s", "state", "gesture", "object")
MAX_LABEL_BYTES = 32 << 20
_REQUIRED = COLUMNS[:4]
_HEADER_SEARCH_LINES = 50


@dataclass(frozen=True)
class Label:
    hand: Hand
    start_s: float
    end_s: float
    state: str | None
    gesture: str | None = None
    object: str | None = None


def _column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Numbered rows below the header, which may follow a title and use any usual separator."""
    lines = io.StringIO(text, newline="").readlines()
    for skipped, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        for separator in ",;\t|":
            header = [_column_name(cell) for cell in next(csv.reader([line], delimiter=separator))]
            if set(_REQUIRED) <= set(header):
                if repeated := [name for name in COLUMNS if header.count(name) > 1]:
                    raise ValueError(f"line {skipped + 1}: two columns are called {repeated[0]}; remove one")
                reader = csv.reader(lines[skipped + 1 :], delimiter=separator, skipinitialspace=True)
                for row in reader:
                    cells = [cell.strip() for cell in row]
                    if any(cells) and [_column_name(cell) for cell in cells] != header:
                        yield skipped + 1 + reader.line_num, dict(zip(header, cells, strict=False))
                return
    raise ValueError(f"no header found; begin with the line {','.join(COLUMNS)}")


def _seconds(row: dict[str, str], column: str) -> float:
    text = row.get(column, "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise ValueError(f"{column} is {text!r}; write seconds from the start, such as 12.5")
    return value


def _label(row: dict[str, str]) -> Label:
    hand, state = row.get("hand", "").lower(), row.get("state", "").lower()
    if hand not in HANDS:
        raise ValueError(f"hand is {row.get('hand', '')!r}; write left or right")
    start_s, end_s = _seconds(row, "start_s"), _seconds(row, "end_s")
    if state not in ("free", "active", ""):
        raise ValueError(f"state is {row['state']!r}; write free or active, or leave it empty")
    if end_s <= start_s:
        raise ValueError(f"end_s ({end_s}) must be later than start_s ({start_s})")
    gesture, thing = row.get("gesture") or None, row.get("object") or None
    if state == "free" and (gesture or thing):
        raise ValueError("a free hand has no gesture or object; empty those cells, or write active")
    return Label(cast(Hand, hand), start_s, end_s, state or None, gesture, thing)


def _parse(text: str) -> list[Label]:
    numbered = []
    for line, row in _rows(text):
        try:
            numbered.append((_label(row), line))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    numbered.sort(key=lambda entry: (entry[0].hand, entry[0].start_s))
    for (earlier, earlier_line), (later, line) in itertools.pairwise(numbered):
        if earlier.hand == later.hand and later.start_s < earlier.end_s:
            raise ValueError(f"line {line} overlaps line {earlier_line}; a hand has one state at a time")
    return [label for label, _ in numbered]


def read_labels(path: Path) -> list[Label]:
    """The labels, by hand and then by time."""
    try:
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise ValueError(f"larger than the limit of {MAX_LABEL_BYTES >> 20} MB; split the recording")
        return _parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise WearcamError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise WearcamError(f"{path}: {error.strerror}; it should hold the columns {','.join(COLUMNS)}") from None
    except (ValueError, csv.Error) as error:
        raise WearcamError(f"{path}: {error}") from None


def write_labels(path: Path, labels: Iterable[Label]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *map(astuple, labels)])


def states_at(labels: list[Label], hand: Hand, times_s: np.ndarray) -> np.ndarray:
    """For each of the sorted times: 1 active, 0 free, -1 unlabelled."""
    states = np.full(len(times_s), -1, np.int8)
    for label in labels:
        if label.hand == hand and label.state:
            start, end = np.searchsorted(times_s, [label.start_s, label.end_s])
            states[start:end] = label.state == "active"
    return states
