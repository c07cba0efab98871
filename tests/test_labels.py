import csv

import numpy as np
import pytest

from wearcam.errors import WearcamError
from wearcam.recording.labels import Label, read_labels, states_at, write_labels

CLEAN = "hand,start_s,end_s,state,gesture,object\nleft,0,1.5,free,,\nright,0.95,1.8,active,,Café cup\n"
LABELS = [Label("left", 0, 1.5, "free"), Label("right", 0.95, 1.8, "active", None, "Café cup")]


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "labels.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",", ", "),
        "Session 3, kitchen\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
        CLEAN.replace("hand,start_s", "Hand,Start (s)").replace("left", "LEFT").replace("active", "Active"),
        "object,state,note,end_s,start_s,hand\nCafé cup,active,x,1.8,.95,right\n,free,,1.5,0,left",
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == LABELS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("left,1,2,active,,", "line 4 overlaps line 2"),
        ("both,2,3,free,,", "line 4: hand is 'both'"),
        ("left,2,3,holding,,", "line 4: state is 'holding'"),
        ("left,0:02,3,free,,", "line 4: start_s is '0:02'"),
        ("left,2,nan,free,,", "line 4: end_s is 'nan'"),
        ("left,2,3,active,,\x1b[2J", "control character"),
        ("left,3,2,free,,", "must be later"),
        ("left,2,3,free,,cup", "a free hand has no gesture or object"),
    ],
)
def test_a_bad_row_is_named(read, row, cause):
    with pytest.raises(WearcamError, match=cause):
        read(CLEAN + row)


def test_a_missing_header_and_another_encoding_are_named(read):
    with pytest.raises(WearcamError, match="no header found"):
        read("left,0,1,free,,")
    with pytest.raises(WearcamError, match="save it as CSV UTF-8"):
        read(CLEAN, "utf-16")


def test_intervals_are_half_open_and_the_rest_is_unlabelled(read):
    labels = read(CLEAN + "left,2,3,,,")
    assert states_at(labels, "left", np.array([0, 1.49, 1.5, 2.5])).tolist() == [0, 0, -1, -1]


@pytest.mark.parametrize("name", ["cup", "=1+1", "'@x", "-", 'a, "b"; c'])
def test_written_names_read_back_and_are_no_formula(tmp_path, name):
    write_labels(path := tmp_path / "labels.csv", labels := [Label("left", 0, 1, "active", None, name)])
    assert read_labels(path) == labels
    assert list(csv.reader(path.read_text().splitlines()))[1][-1][0] not in "=+-@"


def test_saving_keeps_a_private_file_private(tmp_path):
    write_labels(path := tmp_path / "labels.csv", [])
    path.chmod(0o600)
    write_labels(path, [Label("left", 0, 1, "free")])
    assert path.stat().st_mode & 0o777 == 0o600
