"""The default preset on the particle games and on those of talk, against known returns."""

import statistics

import pytest

from jaxmarl_port import CommNetConfig, Ic3NetConfig, MappoConfig, TarMacConfig, train


@pytest.mark.learning
@pytest.mark.parametrize(
    ("env", "mark"),
    [
        ("mpe/simple_spread", -16),
        ("mpe/simple_reference", 0.6 * -28.3),
        ("mpe/simple_speaker_listener", 0.6 * -39.8),
    ],
)
def test_a_million_steps_reach_the_mark(tmp_path, env, mark):
    run = train(MappoConfig(env=env, steps=1e6, seeds=3, out=tmp_path), quiet=True)
    assert statistics.median(run.summary["final"]["eval_return"]) >= mark


@pytest.mark.learning
@pytest.mark.parametrize("config", [CommNetConfig, Ic3NetConfig, TarMacConfig])
def test_a_channel_crosses_the_easy_junction(tmp_path, config):
    final = train(config(seeds=1, out=tmp_path), quiet=True).summary["final"]
    assert final["success_rate"][0] >= 0.9  # never braking gets 0.28
    assert final["arrivals"][0] >= 6  # and brings 6.9 cars through


@pytest.mark.learning
def test_only_talk_shares_out_the_levers(tmp_path):
    def score(name, **options):
        config = CommNetConfig(env="levers", seeds=1, out=tmp_path / name, **options)
        return train(config, quiet=True).summary["final"]["eval_return"][0]

    assert score("talking") >= 0.9
    assert score("silent", silent=True) == pytest.approx(0.59, abs=0.02)
