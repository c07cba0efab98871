import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support import DEMO, TEN_HZ, demo_frames, refusal, replayed, wearcam
from wearcam.errors import WearcamError
from wearcam.perception import precision
from wearcam.perception.model import DEFAULT_MODEL, Model, write_manifest
from wearcam.perception.pictures import resized
from wearcam.perception.runtime import BoundRun, Net, in_half_precision, onnxruntime, open_session

without_gpu = pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="needs a machine with no GPU")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "model.json").read_text())
    change(manifest)
    (folder / "model.json").write_text(json.dumps(manifest))


@pytest.fixture
def slowed(monkeypatch, tmp_path):
    """Makes one form of the state net take ten times as long, on a computer that has measured neither."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(precision, "_MAX_ERROR", 0.08)  # which any CPU keeps to
    run = Net.__call__

    def slow_down(is_int8):
        def call(net, *inputs):
            rounds = 10 if is_int8 == ("quantize" in net._session.get_modelmeta().producer_name) else 1
            return [run(net, *inputs) for _ in range(rounds)][-1]

        monkeypatch.setattr(Net, "__call__", call)

    return slow_down


@pytest.mark.parametrize("int8_is_slower", [False, True])
def test_int8_runs_only_if_asked_for_and_faster_and_the_verdict_is_kept(slowed, int8_is_slower):
    for is_slower in (int8_is_slower, not int8_is_slower):
        slowed(is_slower)
        assert Model(provider="int8").is_int8 is not int8_is_slower
    assert not Model().is_int8


def test_an_int8_net_that_gives_other_answers_is_not_used(slowed, model, model_copy):
    onnx = pytest.importorskip("onnx", reason="needs the dev extra")
    net = onnx.load(model_copy / "state-int8.onnx")
    for tensor in net.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) == 4:
            tensor.raw_data = tensor.raw_data[::-1]
    onnx.save(net, model_copy / "state-int8.onnx")
    write_manifest(model_copy, model.manifest)
    slowed(is_int8=False)
    assert not Model(model_copy, "int8").is_int8


def test_a_net_rounded_to_int8_answers_nearly_as_before(model, tmp_path):
    pytest.importorskip("onnx", reason="needs the dev extra")
    from wearcam.learning.finetuning.int8 import write_int8

    pictures = np.stack([resized(each, (128, 128)) for role in ("left", "right") for each in demo_frames(role)[::15]])
    write_int8(DEFAULT_MODEL / "state.onnx", tmp_path / "int8.onnx", pictures[::2])
    inputs = pictures[1::6][:4], np.eye(4, dtype=np.float32).reshape(2, 2, 4)
    expected = model.state_net(*inputs)[-1]
    for path in (tmp_path / "int8.onnx", DEFAULT_MODEL / "state-int8.onnx"):
        error = np.linalg.norm(Net(path.read_bytes(), "cpu")(*inputs)[-1] - expected) / np.linalg.norm(expected)
        assert 0 < error < 0.1


@without_gpu
@pytest.mark.parametrize("provider", ["cuda", "tensorrt"])
def test_a_demanded_provider_that_is_missing_is_an_error(provider):
    with pytest.raises(WearcamError, match=f"provider {provider} is not usable here, only cpu"):
        Model(provider=provider)


@without_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_listed_but_cannot_load_is_not_reported(monkeypatch):
    monkeypatch.setattr(
        onnxruntime(), "get_available_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
    )
    assert Model().state_net.provider == "cpu"
    with pytest.raises(WearcamError, match="provider cuda is not usable"):
        Model(provider="cuda")


def test_without_onnx_runtime_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(WearcamError, match=r"pip install '\.\[cpu\]'"):
        Model()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "state.onnx").unlink(), "state.onnx: No such file"),
        (
            lambda folder: os.truncate(folder / "segmentation.onnx", 1000),
            "segmentation.onnx does not match its checksum",
        ),
        (lambda folder: (folder / "model.json").write_text("{"), "model.json is not JSON"),
        (lambda folder: (folder / "model.json").write_text("[]"), "model.json: Input should be"),
        (lambda folder: edit_manifest(folder, lambda fields: fields.pop("decoder")), "decoder: Field required"),
        (lambda folder: edit_manifest(folder, lambda fields: fields.update(format=99)), "has format 99"),
        (lambda folder: edit_manifest(folder, lambda fields: fields.update(view_size_px=64)), "does not describe"),
    ],
)
def test_a_damaged_model_folder_is_refused(model_copy, damage, cause):
    damage(model_copy)
    assert cause in refusal("replay", DEMO, "--model", model_copy)


def test_a_model_that_trusts_its_names_publishes_them_for_active_hands_only(model_copy):
    edit_manifest(model_copy, lambda fields: fields["names"].update(min_confidence=0.2))
    named = [event for event in replayed(DEMO, "--model", model_copy, TEN_HZ) if event["gesture"] or event["object"]]
    assert {event["state"] for event in named} == {"active"}


def test_the_daemon_needs_no_pytorch_and_leaves_no_telemetry(tmp_path):
    script = "import sys, wearcam.daemon.loop; print(sorted({'torch', 'timm', 'scipy', 'flask'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "XDG_CACHE"))}
    wearcam("replay", "--left", DEMO / "left.mp4", TEN_HZ, env=environment | {"HOME": str(tmp_path)})
    assert not list(tmp_path.iterdir())


def test_the_gpus_way_of_running_gives_the_usual_answers(model):
    """Half precision, fixed shapes and bound buffers, as far as a CPU can show them."""
    pytest.importorskip("onnx", reason="needs the gpu or the train extra")
    graph = in_half_precision((DEFAULT_MODEL / "state.onnx").read_bytes())
    bound = BoundRun(open_session(graph, ["cpu"], has_fixed_shapes=True), "cpu")
    for count in (4, 1):
        pictures = np.stack([resized(demo_frames("right")[60 * index], (128, 128)) for index in range(count)])
        routing = np.eye(4, count, dtype=np.float32).reshape(2, 2, count)
        for found, expected in zip(bound(pictures, routing), model.state_net(pictures, routing), strict=True):
            np.testing.assert_allclose(found[: len(expected)], expected, atol=0.1)
