"""The results in docs/results.md, most with fewer seeds."""

import numpy as np
import pytest

from jaxmarl_port import DialConfig, train

pytestmark = pytest.mark.learning

BEST_WITHOUT_MESSAGES = 390 / 540


def final(out, seeds=2, **options):
    scores = train(DialConfig(out=out, seeds=seeds, **options), quiet=True).summary["final"]
    return np.array(scores.get("exact_return", scores["normalized_return"]))


@pytest.mark.parametrize(
    ("options", "mark"),
    [
        ({}, 0.95),
        ({"preset": "fast", "updates": 400}, 0.95),
        ({"preset": "fast", "precision": "bf16"}, 0.95),
        ({"algo": "rial", "preset": "paper"}, 0.95),
        ({"env": "digits"}, 0.95),
        ({"preset": "fast", "n_agents": 4}, 0.93),
    ],
)
def test_agents_learn_to_communicate(tmp_path, options, mark):
    scores = final(tmp_path, **options)
    assert scores.mean() >= mark


@pytest.mark.parametrize("game", ["colour_digit", "multi_step"])
def test_the_median_of_five_seeds_learns_an_mnist_game(tmp_path, game):
    assert np.median(final(tmp_path, env=f"mnist/{game}", seeds=5)) >= 0.85


@pytest.mark.parametrize("vocabulary", [10, 5])
def test_the_median_of_five_seeds_names_an_object_in_symbols(tmp_path, vocabulary):
    assert np.median(final(tmp_path, env="referential", vocabulary=vocabulary, seeds=5)) >= 0.95


def test_without_a_channel_they_reach_the_ceiling_and_no_more(tmp_path):
    scores = final(tmp_path, algo="nocomm")
    assert scores.mean() >= BEST_WITHOUT_MESSAGES - 0.03
    assert (scores <= BEST_WITHOUT_MESSAGES + 1e-9).all()
