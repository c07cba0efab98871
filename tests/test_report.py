import csv
import json
import shutil
from datetime import datetime

import pytest

from tests.support import DEMO, FIVE_HZ, refusal, wearcam

HOSTILE = ("<script>alert(1)</script>", "=1+1")


def write_log(path, start, seconds, rows, participant="P01", is_synchronised=True):
    """`rows` are (t_s, hand, kind, state or reason, grasp_id, object). The time zone is that of `start`."""
    began = datetime.fromisoformat(start)
    facts = {"utc_offset_s": began.utcoffset().total_seconds(), "clock_synchronised": is_synchronised}
    lines = [{"type": "start", "format": 1, "run_id": path.stem, "participant": participant}]
    lines += [
        {"type": "heartbeat", "t_s": t_s, "unix_ns": int((began.timestamp() + t_s) * 1e9), **facts}
        for t_s in (0, seconds)
    ]
    for t_s, hand, kind, state, grasp_id, thing in rows:
        known = {"state": state} if state in ("free", "active") else {"state": "unknown", "reason": state}
        lines.append(
            {"type": "event", "t_s": t_s, "hand": hand, "kind": kind, "grasp_id": grasp_id, "object": thing, **known}
        )
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines) + '{"type": "eve')
    return path


@pytest.fixture
def logs(tmp_path):
    """From 23:00 to 01:00 with a pause, and after a restart from 08:00 to 08:30."""
    night = [
        (0, "left", "found", "free", None, None),
        (0, "right", "found", "free", None, None),
        (600, "left", "grasp", "active", 1, None),
        (700, "left", "update", "active", 1, HOSTILE[0]),
        (900, "left", "lost", "not_seen", 1, None),
        (901, "left", "found", "active", 1, HOSTILE[0]),
        (1200, "left", "release", "free", 1, None),
        (1100, "right", "grasp", "active", 1, HOSTILE[1]),
        (1400, "right", "release", "free", 1, None),
        (3500, "right", "grasp", "active", 2, HOSTILE[1]),
        (3900, "right", "release", "free", 2, None),
        *((5400, hand, "lost", "paused", None, None) for hand in ("left", "right")),
        *((6300, hand, "found", "free", None, None) for hand in ("left", "right")),
    ]
    morning = [
        (0, "right", "found", "active", 1, "cup"),
        (200, "right", "release", "free", 1, None),
        (1900, "right", "grasp", "active", 2, None),
    ]
    write_log(tmp_path / "log/a.jsonl", "2027-03-01T23:00+01:00", 7200, night)
    write_log(tmp_path / "log/b.jsonl", "2027-03-02T08:00+01:00", 1800, morning, is_synchronised=False)
    return tmp_path / "log"


def report(out, *arguments, **options):
    wearcam("report", *arguments, "--out", out, **options)
    return json.loads(out.read_text())["participants"]


def test_figures_across_midnight_a_pause_and_a_restart(logs, tmp_path):
    (person,) = report(tmp_path / "a.json", logs, logs / "a.jsonl")
    first, second = person["days"]
    assert [(day["date"], day["wear_s"], day["paused_s"], day["clock_synchronised"]) for day in (first, second)] == [
        ("2027-03-01", 3600, 0, True),
        ("2027-03-02", 2700 + 1800, 900, False),
    ]
    sums = ("known_s", "unknown_s", "active_s", "interactions", "mean_interaction_s")
    assert [[day[hand][key] for key in sums] for day in (first, second) for hand in ("left", "right")] == [
        [3599, 1, 599, 1, 599],
        [3600, 0, 300 + 100, 2, 350],
        [2700, 1800, 0, 0, None],
        [4500, 0, 300 + 200, 1, 200],
    ]
    total = person["total"]
    assert total["both_active_s"] == 100
    assert total["right"]["interactions_per_hour"] == pytest.approx(3 / (8100 / 3600), abs=1e-3)
    assert total["left_right_ratio"] == pytest.approx((599 / 6299) / (900 / 8100), abs=1e-3)
    assert total["right"]["objects"][0] == {"name": "=1+1", "interactions": 2, "seconds": 700}


def test_participants_are_never_pooled(logs, tmp_path):
    write_log(logs / "c.jsonl", "2027-03-01T12:00+01:00", 60, [], participant="P02")
    for name in ("x", "y"):
        (tmp_path / name).mkdir()
        shutil.copy(DEMO / "left.mp4", tmp_path / name)
    people = report(tmp_path / "a.json", logs, tmp_path / "x", tmp_path / "y", FIVE_HZ)
    assert [(each["participant"], each["total"]["wear_s"]) for each in people] == [
        ("P01", 8100),
        ("P02", 60),
        (None, 16),
        (None, 16),
    ]
    (named,) = report(tmp_path / "b.json", tmp_path / "x", tmp_path / "y", "--participant", "P03", FIVE_HZ)
    assert named["total"]["wear_s"] == 32


def test_a_bad_recording_is_named_and_the_rest_are_reported(logs, tmp_path):
    (logs / "broken.jsonl").write_text('{"type": "start", "format": 1}\n[]\n{"type": "heartbeat"}')
    assert "broken.jsonl" in wearcam("report", logs, "--out", tmp_path / "a.csv", status=2).stderr
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[-1]["date"], rows[-1]["hand"], rows[-1]["objects"]) == ("all", "right", "'=1+1 (2); cup (1)")
    assert "exists" in refusal("report", logs, "--out", tmp_path / "a.csv")


@pytest.mark.parametrize("size_px", [(390, 800), (1280, 800)])
def test_the_page_stands_alone_fits_and_keeps_names_as_text(logs, tmp_path, open_page, size_px):
    wearcam("report", logs, "--out", tmp_path / "a.html")
    page = open_page((tmp_path / "a.html").as_uri(), size_px)
    assert all(text in page.inner_text("body") for text in (*HOSTILE, "2027-03-02*", "2 h 15 min"))
    assert page.evaluate("document.documentElement.scrollWidth") <= size_px[0]
    assert page.locator("img, script").count() == 0


def test_pictures_only_when_asked(tmp_path):
    wearcam("report", "--pictures", DEMO, FIVE_HZ, "--out", tmp_path / "a.html")
    assert "data:image/jpeg" in (tmp_path / "a.html").read_text()
