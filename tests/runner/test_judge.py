"""--keep best never chooses on the data that gives the final score."""

import jax
import pytest

from jaxmarl_port import DialConfig, IppoConfig
from tests.idx import write_digits


@pytest.mark.parametrize("method", [DialConfig, IppoConfig])
def test_mnist_is_chosen_on_its_training_images(method, tmp_path):
    config = method(env="mnist/multi_step", env_options=f"data={write_digits(tmp_path)}")
    choosing = config.for_choosing()

    def first_pixel(game):
        return game.reset(jax.random.key(0))[1].obs.min()

    assert config.holds_out
    assert first_pixel(choosing.task.eval_env) <= 10 < 100 < first_pixel(config.task.eval_env)
    assert not method().holds_out
