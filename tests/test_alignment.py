from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from tests.support import noisy
from wearcam.perception.alignment import WristAligner

SIDE = 144


@pytest.fixture
def aligner(model):
    with ThreadPoolExecutor(1) as worker:
        yield WristAligner(model.template("right"), worker)


@pytest.fixture
def outline(model):
    return cv2.resize(model.template("right")[..., 0], (SIDE, SIDE)) > 127


def misplaced(outline, shift_x=0.0, shift_y=0.0, scale=1.0, turns=0):
    matrix = np.array([[scale, 0, SIDE * (shift_x + (1 - scale) / 2)], [0, scale, SIDE * shift_y]])
    return np.rot90(
        cv2.warpAffine(outline.view(np.uint8), matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE), turns
    )


def wear(aligner, hand, start_s=0, lens=None, is_holding=False):
    """Twenty seconds of a steady hand before a changing world. Returns where the aligned view puts the hand."""
    rng = np.random.default_rng(0)
    for index in range(200):
        picture = cv2.resize(rng.integers(40, 255, (6, 6, 3), np.uint8), (SIDE, SIDE))
        picture[hand > 0] = 60, 80, 130
        aligner.learn((start_s * 10 + index) * 10**8, picture if lens is None else picture * lens, is_holding)
    return aligner.aligned(np.ascontiguousarray(hand) * np.uint8(255), SIDE) > 127


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize(
    "error",
    [{"shift_x": 0.14}, {"shift_x": -0.1, "scale": 0.75}, {"turns": 1}, {"turns": 2, "shift_x": 0.1}, {"turns": 3}],
)
def test_a_misplaced_hand_is_put_where_the_reference_has_it(aligner, outline, error):
    hand = misplaced(outline, **error)
    assert overlap(hand > 0, outline) < 0.65
    assert overlap(wear(aligner, hand), outline) > 0.8


def test_a_slipping_strap_is_followed(aligner, outline):
    wear(aligner, misplaced(outline, shift_x=0.12))
    assert overlap(wear(aligner, misplaced(outline, shift_x=-0.12), start_s=20), outline) > 0.8


def test_a_fisheyes_black_border_is_no_hand(aligner, outline):
    lens = cv2.circle(np.zeros((SIDE, SIDE, 1), np.uint8), (72, 72), 48, 1, -1)
    hand = np.zeros((SIDE, SIDE), np.uint8)
    hand[24:120, 24:120] = cv2.resize(outline.view(np.uint8), (96, 96))
    assert overlap(wear(aligner, hand * lens[..., 0], lens=lens), outline) > 0.65


def test_a_wearer_who_has_not_moved_is_left_alone(aligner, outline):
    for index, picture in enumerate(noisy(np.dstack([misplaced(outline, 0.14) * 100 + 60] * 3), 3, 100)):
        aligner.learn(index * 10**8, picture, False)
    assert (aligner.matrix == np.eye(3)).all()


def test_nothing_is_learnt_during_a_hold(aligner, outline):
    wear(aligner, misplaced(outline, 0.14), is_holding=True)
    assert (aligner.matrix == np.eye(3)).all()
