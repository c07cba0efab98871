"""Runs the commands that the manual shows, page by page, on short footage."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import DEMO, RECORD, demo_frames, wearcam, write_video
from wearcam.cli import main
from wearcam.cli.record import record
from wearcam.daemon.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
ONLY_PARSED = re.compile(r"download-names|import-handcam|--install|calibrate$|out thermal-model")
UNTIL_STOPPED = {"run": "publishing", "listen": "listening", "view": "http://", "label": "http://", "teach": "step 1"}


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(text):
    lines = (re.sub(r"^(sudo )?\.venv/bin/", "", line) for block in blocks(text, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True) for line in lines if line.startswith("wearcam")]


@pytest.fixture
def folder(tmp_path, home, camera_server):
    (tmp_path / "kitchen").mkdir()
    write_video(tmp_path / "kitchen/left.mp4", demo_frames("left")[:150:5], fps=6)
    (tmp_path / "kitchen/labels.csv").write_text("hand,start_s,end_s,state\nleft,0,1.8,free\nleft,2.5,5,active")
    for name in ("desk", "monday", "tuesday"):
        shutil.copytree(tmp_path / "kitchen", tmp_path / name)
    shutil.copytree(ROOT / "tests/samples", tmp_path / "log")
    (home / "wearcam").mkdir()
    (home / "wearcam/config.toml").write_text(f'max_rate_hz = 5\ncameras.right.source = "{camera_server.url}"')
    return tmp_path


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if commands(text)])
def test_the_commands_work(name, folder, spawn, request):
    if "workshop" in str(commands(PAGES[name])):
        shutil.copytree(
            request.getfixturevalue("thermal_rig"), folder / "workshop", ignore=shutil.ignore_patterns("masks")
        )
    if "my-model" in PAGES[name]:
        wearcam("train", "kitchen", "--out", "my-model", cwd=folder)
    for program, *words in commands(PAGES[name]):
        is_recorder = program == "wearcam-record"
        command, arguments = (record, words) if is_recorder else (main.commands[words[0]], words[1:])
        command.make_context(program, list(arguments))
        if ONLY_PARSED.search(" ".join(words)):
            continue
        if is_recorder:
            wearcam(*words, "--seconds", 0.3, program=RECORD, cwd=folder)
        elif words[0] in UNTIL_STOPPED:
            process = spawn(*words, cwd=folder, stderr=subprocess.STDOUT)
            assert any(UNTIL_STOPPED[words[0]] in line for line in process.stdout), words
            process.terminate()
            process.wait()
        else:
            if words == ["status"]:
                assert "publishing" in spawn("run", DEMO, "--loop").stderr.readline()
            wearcam(*words, cwd=folder)


def test_the_configs_load_and_the_links_lead_somewhere(tmp_path):
    for name, text in PAGES.items():
        for block in blocks(text, "toml"):
            (tmp_path / "config.toml").write_text(block)
            load_config(tmp_path / "config.toml")
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = ROOT / ("" if name == "README.md" else "docs") / (target or name)
            assert path.exists(), (name, target)
            assert not anchor or anchor in [
                title.lower().replace("`", "").replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            ], (name, anchor)
