"""The values that Deep Monte Carlo takes for the options left out."""

from jaxmarl_port.core.config import Config
from jaxmarl_port.options.presets import Table, when

PRESETS: Table = (
    *Config.preset_rows,
    # These are `fast`.
    when()
    .use(tables=256, rounds=1, td_lambda=1.0, skip_forced=False)
    .use(width=64, layers=3, lstm_width=0, state_width=0, kept_cards=True)
    .use(hand_shape=False, shared_network=False, win_head=False)
    .use(optimizer="adam", lr=1e-3, final_lr=None, averaging=0.99)
    .use(eval_every=250, eval_episodes=200, final_episodes=2000),
    when(preset="paper")
    .use(tables=320, rounds=10, width=512, layers=5, lstm_width=128, kept_cards=False)
    .use(optimizer="rmsprop", lr=1e-4, averaging=0.0, eval_every=20),
    when(preset="strong")
    .use(tables=1024, td_lambda=0.5, skip_forced=True)
    .use(width=192, state_width=384, hand_shape=True, shared_network=True, win_head=True)
    .use(optimizer="muon", lr=4e-3, final_lr=1e-5, averaging=0.0, eval_every=500),
)
