"""Every method trains with `--precision bf16`."""

import numpy as np
import pytest

from jaxmarl_port.core.methods import METHODS
from jaxmarl_port.storage.metrics import read_metrics
from jaxmarl_port.xla.platforms import VMAP_SWITCH
from tests.learners.test_conformance import run

# Optimised and wide, as XLA chooses its kernels by both.
pytestmark = [pytest.mark.slow, pytest.mark.optimised]


@pytest.mark.parametrize(
    ("method", "side_by_side"), [*((name, "0") for name in METHODS), ("dial", "1")]
)
def test_a_method_trains(method, side_by_side, tmp_path, monkeypatch):
    monkeypatch.setenv(VMAP_SWITCH, side_by_side)
    trained = run(method, tmp_path, precision="bf16", width=64, final_episodes=4)
    losses = read_metrics(tmp_path / "metrics.csv")["loss"]
    assert not trained.summary["failed"]
    assert np.isfinite(losses).all()
    assert len(set(losses)) == 4
