import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.support import DEMO, FIVE_HZ, TEN_HZ, WITHOUT_TORCH, demo_frames, refusal, replayed, until, wearcam
from tests.test_model import edit_manifest
from wearcam.daemon.config import Config
from wearcam.daemon.wiring import open_take
from wearcam.learning.examples import collect
from wearcam.perception.model import Model, write_manifest
from wearcam.pipeline import CoreSettings
from wearcam.recording.labels import Label, read_labels, write_labels


def relabelled(folder, labels, roles=("left", "right", "head")):
    folder.mkdir()
    for role in roles:
        shutil.copy(DEMO / f"{role}.mp4", folder)
    write_labels(folder / "labels.csv", labels)
    return folder


def report(*arguments):
    return json.loads(wearcam("evaluate", "--json", TEN_HZ, *arguments).stdout)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Taught on the demo's first 12 s, with no PyTorch to be had."""
    folder = tmp_path_factory.mktemp("taught")
    labels = [
        replace(label, end_s=min(label.end_s, 12)) for label in read_labels(DEMO / "labels.csv") if label.start_s < 12
    ]
    labels = [replace(label, object="=CUP" if label.object == "cup" else label.object) for label in labels]
    result = wearcam("train", relabelled(folder / "early", labels), "--out", folder / "model", program=WITHOUT_TORCH)
    assert "kept back" in result.stdout
    return folder / "model"


def test_later_holds_are_found_and_named(taught):
    holds = [
        event
        for event in replayed(DEMO, "--model", taught, TEN_HZ)
        if event["state"] == "active" and 12 < event["t_s"] < 15
    ]
    assert {event["hand"]: (event["object"], event["gesture"]) for event in holds} == {
        "left": ("=CUP", "large-diameter"),
        "right": ("bottle", "large-diameter"),
    }


@pytest.mark.parametrize("role", ["right", "head"])
def test_a_taught_model_works_with_any_one_camera(taught, role):
    assert "grasp" in [
        event["kind"] for event in replayed(f"--{role}", DEMO / f"{role}.mp4", "--model", taught, TEN_HZ)
    ]


def test_it_learns_the_labels_and_not_the_default_nets_opinion(tmp_path):
    opposite = [
        Label(each.hand, each.start_s, each.end_s, "free" if each.state == "active" else "active")
        for each in read_labels(DEMO / "labels.csv")
    ]
    wearcam("train", folder := relabelled(tmp_path / "rec", opposite, ["left"]), "--out", tmp_path / "model")
    assert report(folder, "--model", tmp_path / "model")["hands"]["left"]["balanced_accuracy"] > 0.9


def test_a_thing_unlike_all_that_were_taught_is_active_with_no_name(tmp_path):
    labels = [label for label in read_labels(DEMO / "labels.csv") if label.hand == "left" and label.object != "book"]
    wearcam("train", relabelled(tmp_path / "rec", labels, ["left"]), "--out", tmp_path / "model")
    holds = {
        event["grasp_id"]: event
        for event in replayed("--left", DEMO / "left.mp4", "--model", tmp_path / "model", TEN_HZ)
        if event["state"] == "active"
    }
    assert [event["object"] for event in holds.values()] == ["cup", None, "cup"]


def test_evaluate_scores_each_task_compares_plots_and_knows_its_training_footage(taught, tmp_path):
    found = report(DEMO, "--model", taught, "--compare", "--plots", tmp_path / "plots.html", FIVE_HZ)
    assert found["trained_on"] == [str(DEMO)]
    assert found["gesture_accuracy"] > 0.8
    assert found["confusion"]["object"]["cup"].keys() >= {"=CUP"}
    assert len({(row["cameras"], row["aligned"], row["decoder"]) for row in found["comparison"]}) == 15
    page = (tmp_path / "plots.html").read_text()
    assert (page.count("<svg"), page.count("Confusion:")) == (8, 3)
    assert "was trained on" in wearcam("evaluate", DEMO, "--model", taught, FIVE_HZ).stdout


def test_evaluate_takes_names_in_any_letter_case(taught, tmp_path):
    labels = read_labels(DEMO / "labels.csv")
    shouted = [replace(each, gesture=each.gesture and each.gesture.upper()) for each in labels]
    plain, found = (
        report(relabelled(tmp_path / name, own, ["left"]), "--model", taught)["hands"]["left"]["gesture_precision"]
        for name, own in (("plain", labels), ("shouted", shouted))
    )
    assert found == plain > 0


def test_no_fold_trains_on_a_neighbour_of_a_frame_that_it_tests(model):
    examples = collect(model, [open_take(Config(), DEMO).only(("left", "right"))], CoreSettings())
    folds = list(examples.folds(4))
    assert (sum(held_out.astype(int) for _, held_out in folds) == 1).all()
    for trained, held_out in folds:
        assert np.abs(examples.t_s[trained][:, None] - examples.t_s[held_out]).min() >= 0.499


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("left,0,2,free\nleft,2.5,3,active", "only 0.5 s are labelled active"),
        ("left,0,2,free\nleft,3,300,active", "line 3: end_s (300) is past the end"),
        ("right,0,2,free\nright,3,5,active", "no camera shows the hands both free and active"),
    ],
)
def test_labels_that_cannot_teach_are_refused_and_nothing_is_written(tmp_path, rows, cause):
    (relabelled(tmp_path / "rec", [], ["left"]) / "labels.csv").write_text(f"hand,start_s,end_s,state\n{rows}")
    assert cause in refusal("train", tmp_path / "rec", "--out", tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["rec"]


def test_an_interrupted_train_leaves_the_model_whole_and_a_finished_one_keeps_it(taught, tmp_path, spawn):
    out = shutil.copytree(taught, tmp_path / "model")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    process = spawn("train", DEMO, "--out", out)
    until(lambda: list(tmp_path.glob(".model.*/model/model.json")))
    process.kill()
    process.wait()
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    wearcam("train", relabelled(tmp_path / "rec", read_labels(DEMO / "labels.csv"), ["left"]), "--out", out)
    assert {path.name: path.read_bytes() for path in (tmp_path / "model.before-1").iterdir()} == before
    assert "other than a model" in refusal("train", DEMO, "--out", tmp_path)


def test_damaged_heads_are_refused(taught, tmp_path):
    copy = shutil.copytree(taught, tmp_path / "model")
    edit_manifest(copy, lambda fields: fields["names"]["objects"].append("extra"))
    assert "does not describe" in refusal("replay", DEMO, "--model", copy)
    (copy / "heads.npz").write_bytes(b"")
    assert "heads.npz does not match" in refusal("replay", DEMO, "--model", copy)
    np.savez_compressed(copy / "heads.npz", **np.load(taught / "heads.npz"))  # which could unpack to any size
    write_manifest(copy, Model(taught).manifest)
    assert "does not describe" in refusal("replay", DEMO, "--model", copy)


def test_discover_groups_like_holds_and_a_named_cluster_becomes_labels(tmp_path):
    folder, out = relabelled(tmp_path / "rec", read_labels(DEMO / "labels.csv")), tmp_path / "found"
    found = json.loads(wearcam("discover", folder, "--out", out, "--clusters", 4, "--json").stdout)
    assert found["purity"] > 0.7
    assert all(cv2.imread(row["sheet"]) is not None for row in found["clusters"])
    mine = Label("left", 3, 4, "free")
    write_labels(folder / "labels.csv", [mine])
    cups = next(
        number for number, holds in json.loads((out / "clusters.json").read_text()).items() if holds[0]["start_s"] < 3
    )
    wearcam("discover", "--out", out, "--name", f"{cups}=cup, blue")
    labels = read_labels(folder / "labels.csv")
    assert [(label.object, round(label.start_s)) for label in labels if label.start_s < 5] == [
        ("cup, blue", 2),
        (None, 3),
        ("cup, blue", 4),
    ]
    assert any(label.start_s > 13 for label in labels)
    assert "not an empty folder" in refusal("discover", folder, "--out", out)
    assert "a number from 1 to 4" in refusal("discover", "--out", out, "--name", "9=cup")


def test_the_handcam_layout_imports_and_gives_the_papers_table(tmp_path):
    for split, scene, number in (("train", "house", 1), ("train", "lab", 1), ("test", "house", 2)):
        for role, view in (("left", "Lhand"), ("right", "Rhand"), ("head", "head")):
            (folder := tmp_path / "frames" / split / scene / "1" / view).mkdir(parents=True)
            for index, picture in enumerate(demo_frames(role)[:210:5], 1):
                cv2.imwrite(str(folder / f"Image{index}.png"), picture[:, ::-1] if role == "left" else picture)
        (tmp_path / "labels" / scene).mkdir(parents=True, exist_ok=True)
        for hand, start, thing in (("left", 13, 9), ("right", 19, 19)):
            active = (np.arange(42) >= start) & (np.arange(42) < 32)
            for kind, code in (("FA", 1), ("ges", 2), ("obj", thing)):
                np.save(tmp_path / "labels" / scene / f"{kind}_{hand}{number}.npy", active * float(code))
    output = wearcam("import-handcam", tmp_path, "--out", tmp_path / "out", "--table").stdout
    assert "Home: trained on 1, tested on 2" in output
    assert "AllScenes: trained on 2, tested on 1" in output
    assert all(float(cell) > 0.8 for cell in output.split()[-3:])
    take = open_take(Config(), tmp_path / "out/test-house-1")
    assert take.labels[1] == Label("left", 2.083, 5.25, "active", "large-diameter", "cup")
    assert (
        cv2.PSNR(
            next(item for item in take.sources["left"].read() if hasattr(item, "decode")).decode(999),
            demo_frames("left")[0],
        )
        > 30
    )
    (tmp_path / "labels/lab/obj_left1.npy").unlink()
    assert "obj_left1.npy: No such file" in refusal("import-handcam", tmp_path, "--out", tmp_path / "again")
