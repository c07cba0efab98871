"""Stored files of every format: samples that must keep opening, and damaged or hostile ones."""

import os
import random
import resource
import shutil
import struct
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.support import DEMO, TEN_HZ, refusal, replayed
from wearcam.calibration import read_calibration
from wearcam.daemon.config import Config, load_config
from wearcam.errors import WearcamError
from wearcam.perception.model import Model, write_manifest
from wearcam.recording.labels import read_labels
from wearcam.recording.masks import read_index
from wearcam.results.hand_use import by_participant
from wearcam.results.history import read_history

SAMPLES = Path(__file__).with_name("samples")


def reported(path):
    return [person.figures() for person in by_participant([read_history(Config(), path, replays=False)], None)]


READERS = {
    "labels-1.csv": read_labels,
    "config-1.toml": load_config,
    "calibration-1.json": read_calibration,
    "event-log-1.jsonl": reported,
    "masks-1/autolabel.json": lambda path: read_index(path.parent),
    "model-1/model.json": lambda path: Model(path.parent),
    "recording-1/segment-00000.mcap": lambda path: reported(path.parent),
}


def test_the_samples_open():
    opened = {name: read(SAMPLES / name) for name, read in READERS.items()}
    assert opened["labels-1.csv"][0].object == "=cup"
    assert opened["config-1.toml"].cameras.left.rotate_deg == 180
    assert opened["calibration-1.json"].thermal.size_px == (320, 256)
    assert opened["event-log-1.jsonl"][0]["total"]["wear_s"] == 1.5
    assert opened["masks-1/autolabel.json"].frames[0].flag == "crossing"
    assert opened["recording-1/segment-00000.mcap"][0]["total"]["wear_s"] > 0
    assert "found" in [
        event["kind"] for event in replayed("--left", DEMO / "left.mp4", "--model", SAMPLES / "model-1", TEN_HZ)
    ]


def damaged(content, rng):
    at, length = rng.randrange(len(content)), rng.choice([1, 1, 2, 8, 40])
    words = [b"", b"null", b"-1", b"1e999", b"[]", b'"x"', b"9" * 30, b"\n", b"{", rng.randbytes(length)]
    return content[:at] + rng.choice(words) + content[at + rng.choice([0, length, length, len(content)]) :]


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_opens_or_is_refused_by_name(name, tmp_path):
    path, rng, refused = shutil.copytree(SAMPLES, tmp_path / "samples") / name, random.Random(0), 0
    content = path.read_bytes()
    for _ in range(int(os.environ.get("WEARCAM_FUZZ_ROUNDS", 120))):
        path.write_bytes(damaged(content, rng))
        refused += 1
        with suppress(WearcamError):
            READERS[name](path)
            refused -= 1
    assert refused


def with_a_memory_cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 9000, 9000, 16, 6, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    shutil.copy(DEMO / "left.mp4", tmp_path)
    for name in ("labels.csv", "huge.toml", "huge.jsonl", "sparse.jpg"):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 4 << 30)
    for arguments in (
        ("segment", tmp_path / "huge.png", "--out", tmp_path / "out"),
        ("segment", tmp_path / "sparse.jpg", "--out", tmp_path / "out"),
        ("evaluate", tmp_path),
        ("replay", "--config", tmp_path / "huge.toml"),
        ("report", tmp_path / "huge.jsonl", "--out", tmp_path / "out.csv"),
    ):
        assert "limit" in refusal(*arguments, preexec_fn=with_a_memory_cap)


@pytest.fixture
def strangers_model(tmp_path):
    folder = shutil.copytree(SAMPLES / "model-1", tmp_path / "model")
    manifest = Model(folder).manifest
    return folder, lambda: write_manifest(folder, manifest)


def test_a_net_cannot_read_weights_from_another_file(strangers_model, tmp_path, monkeypatch):
    onnx = pytest.importorskip("onnx", reason="needs the train extra")
    folder, seal = strangers_model
    net = onnx.load(folder / "state.onnx")
    threshold = next(each for each in net.graph.initializer if each.name == "threshold")
    threshold.ClearField("float_data")
    threshold.data_location = onnx.TensorProto.EXTERNAL
    threshold.external_data.add(key="location", value="secret")
    (tmp_path / "secret").write_bytes(np.float32(150).tobytes())
    (folder / "state.onnx").write_bytes(net.SerializeToString())
    seal()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WearcamError, match="cannot load the net"):
        Model(folder)


def test_pickled_heads_are_not_run(strangers_model, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    folder, seal = strangers_model
    np.savez(folder / "heads.npz", mean=np.array([Trap()]))
    assert zipfile.is_zipfile(folder / "heads.npz")
    seal()
    with pytest.raises(WearcamError, match="not usable"):
        Model(folder)
    assert not (tmp_path / "ran").exists()


def test_a_model_cannot_make_train_copy_a_file_from_outside_itself(model_copy, tmp_path):
    (tmp_path / "secret").write_text("secret")
    (model_copy / "state.safetensors").symlink_to(tmp_path / "secret")
    assert "outside the folder" in refusal("train", DEMO, "--model", model_copy, "--out", tmp_path / "new")


@pytest.mark.parametrize(
    "content",
    ["ffconcat version 1.0\nfile private.mp4\n", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_in_a_recording_cannot_reach_another_file(tmp_path, content):
    shutil.copy(DEMO / "left.mp4", tmp_path / "private.mp4")
    (tmp_path / "left.mp4").write_text(content.format(tmp_path / "private.mp4"))
    assert "cannot be read as video" in refusal("replay", tmp_path)
