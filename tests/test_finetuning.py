"""All that needs PyTorch, in one file and one process, because importing it takes longer than most tests."""

import json
import shutil

import cv2
import numpy as np
import pytest

from tests.support import DEMO, demo_frames, wearcam
from tests.test_training import relabelled, report
from wearcam.cli import main
from wearcam.perception.model import DEFAULT_MODEL, Model
from wearcam.perception.pictures import resized
from wearcam.perception.runtime import Net
from wearcam.recording.labels import read_labels


@pytest.fixture
def export():
    """Not imported at the top, where every worker would pay for it."""
    return pytest.importorskip("wearcam.learning.finetuning.export", reason="needs the train extra")


def train(*arguments):
    assert not main(["train", *map(str, arguments)], standalone_mode=False)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_the_state_export_matches_its_pytorch_source(export, count):
    pictures = np.stack([resized(demo_frames("right")[60 * index], (128, 128)) for index in range(count)])
    routing = np.eye(4, count, dtype=np.float32).reshape(2, 2, count)
    expected = export.load_state_net(DEFAULT_MODEL)(*map(export.torch.from_numpy, (pictures, routing)))
    for exported, source in zip(Model(provider="cpu").state_net(pictures, routing), expected, strict=True):
        np.testing.assert_allclose(exported, source.detach(), atol=2e-3)


def test_the_segmentation_export_matches_its_pytorch_source(export):
    picture = resized(demo_frames("head")[90], (256, 160))[None]
    expected = export.load_segmentation_net(DEFAULT_MODEL)(export.torch.from_numpy(picture))
    np.testing.assert_allclose(Model(provider="cpu").segmentation_net(picture)[0], expected.detach(), atol=5e-3)


def test_finetuning_changes_the_net_and_exports_it(export, tmp_path):
    folder = relabelled(tmp_path / "rec", read_labels(DEMO / "labels.csv"), ["right"])
    train(folder, "--out", tmp_path / "model", "--finetune", "--steps", 12)
    pictures, routing = cv2.resize(demo_frames("right")[120], (128, 128))[None], np.ones((2, 2, 1), np.float32)
    tuned, default = (each.state_net(pictures, routing)[-1] for each in (Model(tmp_path / "model"), Model()))
    np.testing.assert_allclose(
        tuned,
        export.load_state_net(tmp_path / "model")(*map(export.torch.from_numpy, (pictures, routing)))[-1].detach(),
        atol=2e-3,
    )
    assert np.abs(tuned - default).max() > 0.01
    rounded = Net((tmp_path / "model/state-int8.onnx").read_bytes(), "cpu")(pictures, routing)[-1]
    assert np.linalg.norm(rounded - tuned) < np.linalg.norm(rounded - default)
    assert report(folder, "--model", tmp_path / "model")["hands"]["right"]["balanced_accuracy"] > 0.8


def test_finetuning_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    loop = pytest.importorskip("wearcam.learning.finetuning.loop", reason="needs the train extra")
    monkeypatch.setattr(loop, "_CHECKPOINT_STEPS", 3)
    nn, calls = loop.nn, []
    net = nn.ModuleDict({"trunk": nn.ModuleDict({"stem": nn.Linear(1, 1)}), "top": nn.Linear(1, 1)})

    def batch_loss(_):
        calls.append(1)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return net["top"].weight.sum()

    with pytest.raises(KeyboardInterrupt):
        loop.optimise(net, lambda _: {}, batch_loss, 10, tmp_path / "checkpoint")
    loop.optimise(net, lambda _: {}, batch_loss, 10, tmp_path / "checkpoint")
    assert len(calls) == 8 + 4


def test_the_multi_encoder_net_is_trained_run_and_ablated(export, thermal_rig, tmp_path):
    from wearcam.learning.finetuning import nets

    copy = shutil.copytree(thermal_rig, tmp_path / "rig", ignore=shutil.ignore_patterns("labels.csv"))
    for path in sorted((copy / "masks").iterdir())[6:]:
        path.unlink()
    train(copy, "--out", tmp_path / "model", "--steps", 3)
    rows = json.loads(wearcam("evaluate", copy, "--model", tmp_path / "model", "--ablation", "--json").stdout)["masks"]
    scores = {"+".join(row["modalities"]): row["hand_iou"] for row in rows}
    assert len(scores) == 7
    assert scores["colour+thermal+depth"] > scores["depth"]
    net = nets.MultimodalNet(nets.SegmentationNet()).eval()
    net.load_state_dict(export.load_file(tmp_path / "model/multimodal.safetensors"))
    inputs = [np.random.default_rng(0).integers(0, 128, (1, 160, 256, count), np.uint8) for count in (3, 1, 2)]
    expected = net(*map(export.torch.from_numpy, inputs)).detach()
    np.testing.assert_allclose(Model(tmp_path / "model").multimodal_net(*inputs)[0], expected, atol=0.02)
