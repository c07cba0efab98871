import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearcam.decoding.candidates import mark_candidates
from wearcam.decoding.model import DecoderSettings, Sample
from wearcam.decoding.offline import decode_offline
from wearcam.decoding.online import OnlineDecoder

SETTINGS = DecoderSettings(0.085, 0.135, 0.5, 0.12, 0.1, 0.5, 0.25)
seeds = st.integers(0, 2**32 - 1)


def distance(change_feature):
    return float(change_feature.sum())


def blind(_):
    return -1.0


def random_samples(rng, count, states, fps=30):
    """Noisy evidence for a state that changes now and then, at uneven times."""
    truth = rng.integers(states, size=count)[np.cumsum(rng.random(count) < 0.08).clip(max=count - 1)]
    weights_s = rng.uniform(0.5, 1.5, count) / fps
    return [
        Sample(round(t_s * 1e9), weight_s, rng.dirichlet(0.5 + np.eye(states)[state]), rng.normal(size=4))
        for t_s, weight_s, state in zip(np.cumsum(weights_s), weights_s, truth, strict=True)
    ]


def steady(chance_at, seconds, fps=30):
    scores = [np.array([1 - chance_at(index / fps), chance_at(index / fps)]) for index in range(round(seconds * fps))]
    return [Sample(round(index / fps * 1e9), 1 / fps, each, each) for index, each in enumerate(scores)]


def online(samples, detector=distance, settings=SETTINGS, max_lag_s=0.5):
    """Each change, with the time at which it was committed."""
    decoder = OnlineDecoder(detector, settings, max_lag_s)
    changes = [(change, sample.t_ns) for sample in samples for change in decoder.step(sample.t_ns, replace(sample))]
    return changes + [(change, samples[-1].t_ns) for change in decoder.finish()]


def papers_score(samples, states, weight):
    """Equations 2 and 3, frame by frame."""
    edges = [0, *(index for index, sample in enumerate(samples) if index and sample.is_candidate), len(samples)]
    means = [
        np.average([s.features for s in samples[a:b]], axis=0, weights=[s.weight_s for s in samples[a:b]])
        for a, b in itertools.pairwise(edges)
    ]
    score = sum(sample.weight_s * sample.scores[state] for sample, state in zip(samples, states, strict=True))
    for index in range(1, len(samples)):
        changed = states[index] != states[index - 1]
        if index in edges:
            before, after = means[edges.index(index) - 1], means[edges.index(index)]
            cosine = before @ after / np.linalg.norm(before) / np.linalg.norm(after)
            score += weight * (-cosine if changed else cosine)
        elif changed:
            return -math.inf
    return score


@given(seeds, st.integers(1, 6), st.integers(2, 3), st.sampled_from([0, 0.005, 0.03]))
def test_offline_equals_brute_force(seed, count, state_count, weight):
    rng = np.random.default_rng(seed)
    count = min(count, 10 // state_count + 1)
    samples = [replace(sample, is_candidate=rng.random() < 0.6) for sample in random_samples(rng, count, state_count)]
    changes = decode_offline(samples, replace(SETTINGS, pairwise_weight_s=weight, min_similarity=-1))
    decoded = tuple([change.state for change in changes if change.t_ns <= sample.t_ns][-1] for sample in samples)
    paths = itertools.product(range(state_count), repeat=count)
    assert decoded == max(paths, key=lambda path: papers_score(samples, path, weight))


@given(seeds, st.integers(1, 120), st.integers(2, 4), st.sampled_from([-1, 0.5]), st.sampled_from([6, 30]))
def test_online_equals_offline_with_unlimited_lag(seed, count, state_count, floor, fps):
    samples = random_samples(np.random.default_rng(seed), count, state_count, fps)
    settings = replace(SETTINGS, min_similarity=floor)
    expected = decode_offline(mark_candidates(samples, distance, settings), settings)
    assert [change for change, _ in online(samples, distance, settings, math.inf)] == expected


@given(seeds, st.integers(2, 4), st.sampled_from([0.1, 0.5, 1.5]), st.sampled_from([6, 30, 60]))
def test_no_decision_is_later_than_the_lag_plus_one_frame(seed, state_count, max_lag_s, fps):
    samples = random_samples(np.random.default_rng(seed), 100, state_count, fps)
    frame_ns = {later.t_ns: later.t_ns - earlier.t_ns for earlier, later in itertools.pairwise(samples)}
    changes = online(samples, max_lag_s=max_lag_s)
    for change, decided_ns in changes:
        assert 0 <= decided_ns - change.t_ns <= max_lag_s * 1e9 + frame_ns.get(decided_ns, 0)
    for (earlier, _), (later, _) in itertools.pairwise(changes):
        assert earlier.t_ns <= later.t_ns
        assert earlier.state != later.state


def test_paths_that_agree_commit_without_any_deadline():
    (_, first_decided_ns), *_ = online(steady(lambda t_s: float(t_s // 1 % 2), 10), max_lag_s=math.inf)
    assert first_decided_ns < 3e9


@pytest.mark.parametrize("fps", [6, 15, 30, 60])
def test_the_result_does_not_depend_on_frame_rate(fps):
    samples = steady(lambda t_s: 0.95 if 1 <= t_s < 2.5 else 0.05, 4, fps)
    assert [(round(change.t_ns / 1e9, 1), change.state) for change, _ in online(samples)] == [(0, 0), (1, 1), (2.5, 0)]


def test_a_flicker_is_no_change():
    assert len(online(steady(lambda t_s: 1.0 if 1 <= t_s < 1.07 else 0.0, 3))) == 1


@pytest.mark.parametrize("chance", [0.95, 0.56])
def test_a_change_that_the_detector_misses_is_not_locked_out(chance):
    changes = online(steady(lambda t_s: chance if t_s >= 2 else 0.05, 8), blind)
    assert [change.state for change, _ in changes] == [0, 1]


def test_non_maximum_suppression_leaves_one_candidate_for_each_change():
    ramp = steady(lambda t_s: 0.5 + 0.5 * np.tanh((t_s - 0.99) * 8), 2)
    marked = mark_candidates(ramp, distance, replace(SETTINGS, contrary_evidence_s=math.inf))
    assert [sample.t_ns for sample in marked if sample.is_candidate] == [1e9]


def test_memory_stays_flat():
    decoder, sizes = OnlineDecoder(distance, SETTINGS, 0.5), []
    for index, sample in enumerate(random_samples(np.random.default_rng(0), 10_000, 2)):
        decoder.step(sample.t_ns, sample)
        if index % 100 == 99:
            sizes.append(len(pickle.dumps(decoder)))
    assert max(sizes[50:]) < 1.3 * max(sizes[:10])
