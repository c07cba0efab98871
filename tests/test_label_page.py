"""The labelling page, in a real browser."""

import json
import shutil
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from tests.support import FIVE_HZ, answer, demo_frames, source, until, wearcam, write_video
from wearcam.capture.seeking import Seeker
from wearcam.recording.labels import read_labels
from wearcam.vocabulary import ROLES

HOSTILE = "=1+1<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def first_holds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first-holds")
    for role in ROLES:
        write_video(folder / f"{role}.mp4", demo_frames(role)[:210])
    return folder


@pytest.fixture
def recording(first_holds, tmp_path):
    return shutil.copytree(first_holds, tmp_path / "rec")


@pytest.fixture
def address(spawn, recording):
    return spawn("label", recording, FIVE_HZ).stdout.readline().strip()


@pytest.fixture
def page(open_page, address):
    opened = open_page(address)
    opened.wait_for_selector("body[data-guessed]")
    return opened


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, recording):
    until(lambda: page.inner_text("#saved") == "Saved")
    return [(label.hand, label.start_s, label.end_s, label.state) for label in read_labels(recording / "labels.csv")]


def test_label_by_keyboard_reload_and_train(page, recording, tmp_path):
    assert "not reviewed" in page.inner_text("#described")
    certainties = [int(text.partition("%")[0]) for text in page.locator("#doubts button").all_inner_texts()]
    assert certainties == sorted(certainties)
    assert f"({certainties[0]}%)" in page.inner_text("#described")
    press(page, "Home", "ArrowUp", ".", ",", "ArrowRight", "n", "Space", "Space")
    assert not (recording / "labels.csv").exists()

    press(page, "Home", "ArrowUp", "Enter", *["Shift+ArrowRight"] * 3, "o")
    page.keyboard.type(HOSTILE + "\n")
    (free, held) = saved(page, recording)
    assert (free, held[1:]) == (
        ("left", 0, held[1], "free"),
        (pytest.approx(2.1, abs=0.3), pytest.approx(5.3, abs=0.4), "active"),
    )
    assert f"'{HOSTILE}" in (recording / "labels.csv").read_text()

    page.reload()
    page.wait_for_selector("body[data-guessed]")
    press(page, "Home", "ArrowUp", *["Shift+ArrowRight"] * 3)
    assert f"labelled active, {HOSTILE}" in page.inner_text("#described")
    wearcam("train", recording, "--out", tmp_path / "model")
    assert json.loads((tmp_path / "model/model.json").read_text())["names"]["objects"] == [HOSTILE]
    wearcam("evaluate", recording, FIVE_HZ, "--plots", tmp_path / "plots.html")
    assert "<img" not in (tmp_path / "plots.html").read_text()


def test_split_merge_remove_undo_and_redo(page, recording):
    press(page, "Home", "ArrowUp", "Shift+ArrowRight", "s", "ArrowLeft", "a")
    assert saved(page, recording) == [("left", 0, 1, "active")]
    press(page, "s", "f")
    assert saved(page, recording) == [("left", 0, 0.967, "active"), ("left", 0.967, 1, "free")]
    press(page, "Home", "m")
    assert saved(page, recording) == [("left", 0, 1, "active")]
    press(page, "x")
    assert saved(page, recording) == []
    press(page, "z", "z", "y")
    assert saved(page, recording) == [("left", 0, 1, "active")]


def test_the_three_views_show_the_moment_asked_for(page, address):
    press(page, "Home", *["Shift+ArrowRight"] * 4)
    page.wait_for_selector('#views[data-shown="4"]')
    until(
        lambda: page.eval_on_selector_all("#views img", "all => all.map(each => each.naturalWidth)") == [384, 640, 384]
    )
    _, content = answer(address, f"/picture/right?t_s=4&{urlsplit(address).query}")
    shown = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    assert np.argmax([cv2.PSNR(shown, picture) for picture in demo_frames("right")]) == 120


def test_it_outlasts_answers_that_break_off(page, recording):
    page.route("**/guesses?*", lambda route: route.abort(), times=1)
    page.reload()
    page.wait_for_selector("body[data-guessed]")
    page.evaluate("() => { window.whole = Response.prototype.blob; Response.prototype.blob = () => Promise.reject() }")
    page.route("**/labels?*", lambda route: route.abort(), times=1)
    press(page, "Home", "ArrowUp", "a")
    page.wait_for_selector("text=Not saved: wearcam label does not answer")
    page.wait_for_selector('#views[data-shown="0"]')
    page.evaluate("() => { Response.prototype.blob = window.whole }")
    press(page, "Shift+ArrowRight", "f")
    page.wait_for_selector('#views[data-shown="1"] img[src]')
    assert [state for *_, state in saved(page, recording)] == ["free"]


def test_a_file_changed_elsewhere_is_not_overwritten_and_the_users_notes_are_kept(page, recording):
    theirs = "hand;start_s;end_s;state;note\nright;0;1;free;keep me\n"
    (recording / "labels.csv").write_text(theirs)
    press(page, "Home", "ArrowUp", "a")
    until(lambda: "changed elsewhere" in page.inner_text("#saved"))
    assert (recording / "labels.csv").read_text() == theirs
    page.evaluate("window.onbeforeunload = null")
    page.reload()
    page.wait_for_selector("body[data-guessed]")
    press(page, "Home", "ArrowUp", "a")
    assert len(saved(page, recording)) == 2
    assert (recording / "labels-before-1.csv").read_text() == theirs


def test_only_its_own_page_with_the_token_gets_anything(address, recording):
    query = urlsplit(address).query
    for path in ("/", "/labels", "/guesses", "/picture/head", "/pages/label.js"):
        assert answer(address, f"{path}?t_s=0&{query}")[0] == 200
        assert answer(address, f"{path}?t_s=0")[0] == answer(address, f"{path}?t_s=0&token=%C3%A9")[0] == 403
        assert answer(address, f"{path}?t_s=0&{query}", Origin="http://other.example")[0] == 403
        assert answer(address, f"{path}?t_s=0&{query}", Host=f"other.example:{urlsplit(address).port}")[0] == 403
    revision = json.loads(answer(address, f"/labels?{query}")[1])["revision"]
    row = {"hand": "left", "start_s": 0, "end_s": 1, "state": "free"}
    assert answer(address, "/labels", "PUT", json.dumps({"revision": revision, "labels": [row]}))[0] == 403
    assert (
        b"overlaps"
        in answer(address, f"/labels?{query}", "PUT", json.dumps({"revision": revision, "labels": [row, row]}))[1]
    )
    assert not (recording / "labels.csv").exists()


def test_seeking_finds_each_frame_across_keyframes_and_chapters(tmp_path):
    for chapter, first in ((1, 0), (2, 60)):
        pictures = [
            np.repeat(np.uint8(np.arange(128) < number) * 255, 3).reshape(1, 128, 3).repeat(16, 0)
            for number in range(first, first + 60)
        ]
        write_video(tmp_path / f"GH0{chapter}0001.MP4", pictures, options={"g": "25", "qp": "1", "sc_threshold": "0"})
    seeker = Seeker(source(tmp_path))
    for number in (100, 3, 59, 60, 61, 58, 119, 0, 77):
        assert (seeker.picture(number / 30, 99)[8, :, 1] > 128).sum() == number
    assert seeker.picture(9, 99) is None
