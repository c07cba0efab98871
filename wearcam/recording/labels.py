"""`labels.csv`: what each hand does in half-open intervals. Time with no row is unlabelled."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import cast

import numpy as np

from wearcam.errors import WearcamError
from wearcam.files import csv_text, keep_earlier, unguarded, write_whole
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
    gesture, thing = (unguarded(row.get(column, "")) or None for column in ("gesture", "object"))
    if re.search(r"[\x00-\x1f\x7f-\x9f]", f"{gesture}{thing}"):
        raise ValueError("a name holds a line break or another control character; remove it")
    if state == "free" and (gesture or thing):
        raise ValueError("a free hand has no gesture or object; empty those cells, or write active")
    return Label(cast(Hand, hand), start_s, end_s, state or None, gesture, thing)


def parse_labels(text: str, end_s: float | None) -> list[Label]:
    numbered = []
    for line, row in _rows(unicodedata.normalize("NFC", text)):
        try:
            numbered.append((label := _label(row), line))
            if end_s is not None and label.end_s > end_s:
                raise ValueError(
                    f"end_s ({label.end_s:g}) is past the end of the recording; times are seconds from its start"
                )
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    numbered.sort(key=lambda entry: (entry[0].hand, entry[0].start_s))
    for (earlier, earlier_line), (later, line) in itertools.pairwise(numbered):
        if earlier.hand == later.hand and later.start_s < earlier.end_s:
            raise ValueError(f"line {line} overlaps line {earlier_line}; a hand has one state at a time")
    return [label for label, _ in numbered]


def read_labels(path: Path, end_s: float | None = None) -> list[Label]:
    """The labels, by hand and then by time."""
    try:
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise ValueError(f"larger than the limit of {MAX_LABEL_BYTES >> 20} MB; split the recording")
        return parse_labels(path.read_text(encoding="utf-8-sig"), end_s)
    except UnicodeDecodeError:
        raise WearcamError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise WearcamError(f"{path}: {error.strerror}; it should hold the columns {','.join(COLUMNS)}") from None
    except (ValueError, csv.Error) as error:
        raise WearcamError(f"{path}: {error}") from None


def labels_text(labels: Iterable[Label]) -> str:
    return csv_text([COLUMNS, *map(astuple, labels)])


def write_labels(path: Path, labels: Iterable[Label]) -> None:
    """In one step. A file that holds more than these columns, such as the user's notes, is first kept beside it."""
    if path.exists() and path.read_text("utf-8-sig") != labels_text(read_labels(path)):
        keep_earlier(path)
    write_whole(path, labels_text(labels).encode())


def names_at(labels: list[Label], hand: Hand, times_s: np.ndarray, task: str) -> np.ndarray:
    """For each of the sorted times, its gesture or object, or an empty string."""
    names = np.full(len(times_s), "", object)
    for label in labels:
        if label.hand == hand:
            names[slice(*np.searchsorted(times_s, [label.start_s, label.end_s]))] = getattr(label, task) or ""
    return names


def states_at(labels: list[Label], hand: Hand, times_s: np.ndarray) -> np.ndarray:
    """For each of the sorted times: 1 active, 0 free, -1 unlabelled."""
    states = np.full(len(times_s), -1, np.int8)
    for label in labels:
        if label.hand == hand and label.state:
            start, end = np.searchsorted(times_s, [label.start_s, label.end_s])
            states[start:end] = label.state == "active"
    return states
