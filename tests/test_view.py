"""The live page, in a real browser."""

import json
from urllib.parse import urlsplit

import pytest

import wearcam
from tests.support import DEMO, TEN_HZ, answer, until
from tests.test_model import edit_manifest
from wearcam.bus.control import request

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def address(spawn, endpoint):
    return spawn("view", "--endpoint", endpoint).stdout.readline().strip()


@pytest.mark.parametrize("size_px", [(390, 800), (1280, 800)])
def test_it_shows_pictures_and_states_with_names_as_text(spawn, endpoint, address, open_page, model_copy, size_px):
    page = open_page(address, size_px)
    page.wait_for_selector("text=No daemon is running")
    edit_manifest(
        model_copy,
        lambda fields: fields["names"].update(min_confidence=0, objects=[HOSTILE] * len(fields["names"]["objects"])),
    )
    daemon = spawn("run", DEMO, TEN_HZ, "--loop", "--endpoint", endpoint, "--model", model_copy)
    until(lambda: HOSTILE in page.inner_text("#left-hand"))
    page.wait_for_selector("body[data-shown]")
    assert (
        page.evaluate("document.querySelector('#head-view canvas').getContext('2d').getImageData(99, 99, 1, 1).data[3]")
        == 255
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= size_px[0]
    daemon.kill()
    page.wait_for_selector("text=No daemon is running")
    assert "unknown" in page.inner_text("#left-hand")


def test_its_buttons_record_mark_pause_and_teach(spawn, endpoint, address, open_page, camera_server):
    spawn("run", "--right", camera_server.url, "--endpoint", endpoint)
    page = open_page(address, (390, 800))
    page.wait_for_selector("#right-view")
    page.fill("#task", HOSTILE)
    for button in ("Record", "Start episode", "End episode"):
        page.get_by_role("button", name=button, exact=True).click()
    until(lambda: request("status", endpoint)["health"]["recording"]["seconds"] > 0.5)
    for button in ("Stop recording", "Pause"):
        page.get_by_role("button", name=button).click()
    recording = until(
        lambda: (
            (health := request("status", endpoint)["health"])["paused"] and not health["recording"]["active"] and health
        )
    )["recording"]
    assert [episode.task for episode in wearcam.Recording(recording["folder"]).episodes()] == [HOSTILE]
    page.get_by_role("button", name="Resume").click()
    page.fill("[name=objects]", "<b>cup</b>")
    page.get_by_role("button", name="Teach", exact=True).click()
    until(lambda: "Put the <b>cup</b> down" in page.inner_text("#prompt"))
    page.click("#stop-teaching")
    until(lambda: "the model is unchanged" in page.inner_text("#taught"))


def test_no_token_or_a_foreign_origin_or_host_gets_nothing(address):
    query = urlsplit(address).query
    assert json.loads(answer(address, f"/news?{query}")[1])["is_connected"] is False
    for method, path in (("GET", "/"), ("GET", "/news"), ("GET", "/pages/view.js"), ("POST", "/control/pause")):
        assert answer(address, path, method)[0] == answer(address, f"{path}?token=x", method)[0] == 403
        assert answer(address, f"{path}?{query}", method, Origin="http://example.org")[0] == 403
        assert answer(address, f"{path}?{query}", method, Host="example.org")[0] == 403
    assert answer(address, f"/control/load_model?{query}", "POST")[0] == 404


def test_the_demo_prints_the_address_of_a_page_that_ends_with_it(spawn):
    demo = spawn("demo", "--loop")
    address = next(line for line in demo.stderr if "http://" in line).split()[-1]
    assert answer(address, f"/?{urlsplit(address).query}")[0] == 200
    demo.kill()
    demo.stderr.read()  # ends when the page's process does
    with pytest.raises(ConnectionError):
        answer(address, "/")
