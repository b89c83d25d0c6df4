import itertools
import math

import numpy as np
import pytest
from scipy.stats import spearmanr

from jaxmarl_port.learners.protocol.measures import mutual_information, topographic_similarity

OBJECTS = np.array(list(itertools.product(range(4), repeat=2)))


@pytest.mark.parametrize("seed", range(4))
def test_topographic_similarity_is_scipys_correlation_over_all_pairs(seed):
    rng = np.random.default_rng(seed)
    meanings = rng.integers(4, size=(30, 3))
    symbols = np.where(rng.random((30, 3)) < 0.3, rng.integers(9, size=(30, 3)), meanings)
    vectors = meanings + rng.normal(size=(30, 3))

    def differences(a, b):
        return sum(a != b)

    def of_pairs(distance, rows):
        return [distance(a, b) for a, b in itertools.combinations(rows, 2)]

    for messages, distance in ((symbols, differences), (vectors, math.dist)):
        expected = spearmanr(of_pairs(differences, meanings), of_pairs(distance, messages))
        assert topographic_similarity(meanings, messages) == pytest.approx(expected.statistic)


def test_topographic_similarity_in_closed_form():
    assert topographic_similarity(OBJECTS, (3 - OBJECTS)[:, ::-1]) == pytest.approx(1)
    # Of an object's 15 others, 6 share an attribute. Three of those get its message, and no other.
    phi = (3 * 9 - 3 * 0) / math.sqrt(6 * 9 * 3 * 12)
    assert topographic_similarity(OBJECTS, OBJECTS[:, :1]) == pytest.approx(phi)
    line = np.array([[0.0], [1], [3]])
    assert topographic_similarity(line, np.array([[0.0], [3], [1]])) == pytest.approx(-1)


def test_there_is_none_where_all_pairs_are_equally_far_apart():
    names = np.arange(16)[:, None]
    assert topographic_similarity(OBJECTS, names) is None
    assert topographic_similarity(OBJECTS, 0 * names) is None
    assert topographic_similarity(names, OBJECTS) is None
    assert topographic_similarity(OBJECTS[:1], OBJECTS[:1]) is None


def test_mutual_information_is_a_noisy_channels_capacity():
    assert mutual_information(np.array([[8900, 1100], [1100, 8900]])) == pytest.approx(
        0.5, abs=1e-3
    )
    assert mutual_information(np.outer([1, 2, 0], [3, 4])) == pytest.approx(0)


def tally(digits, messages):
    counts = np.zeros((10, messages.max() + 1), int)
    np.add.at(counts, (digits, messages), 1)
    return counts


@pytest.mark.parametrize("n_messages", [16, 256, 4096, 65_536])
def test_noise_carries_nothing_and_takes_nothing_from_a_code(n_messages):
    digits = np.arange(4000) % 10
    noise = np.random.default_rng(0).integers(n_messages, size=4000)
    assert mutual_information(tally(digits, noise)) == 0
    assert mutual_information(tally(digits, 10 * noise + digits)) == pytest.approx(np.log2(10))
    one_bit = mutual_information(tally(digits, 2 * (noise % 128) + digits % 2))
    assert one_bit == pytest.approx(1, abs=0.06)
