"""The values that the methods for continuous actions take for the options left out."""

from jaxmarl_port.acting.presets import ACTING
from jaxmarl_port.core.config import Config
from jaxmarl_port.options.presets import Table, when


def _no_game_named(config: Config) -> bool:
    return "env" not in config.given_options


_EVERY_METHOD = (
    *ACTING,
    when()
    .use(encoder="auto", width=64, layers=2, cnn_layers=None, cnn_padding=None, activation="relu")
    .use(share_params=True, agent_id=True, input_norm=False, layer_norm=False, critic="agent")
    .use(lr=1e-3, critic_lr=1e-3, anneal_to=0.1, max_grad_norm=10.0, actor_every=1)
    .use(gamma=0.99, tau=0.01, return_steps=3)
    .use(n_envs=16, rollout=16, gradient_steps=16, batch_size=128, eval_every=200)
    .use(buffer_size=200_000, learning_starts=5000),
    # A game that the user names stays as it is, so that all methods of a study play the same one.
    when(_no_game_named).give_the_game(continuous_actions=True),
    when(cooperative=True).use(critic="central"),
    when(team_reward=True).use(critic="central"),
    when(has_rivals=True).use(share_params=False),
    when(has_pixels=True).use(cnn_layers="16x8x4,32x4x2", layers=1, width=128, buffer_size=10_000),
    when(family="mpe").use(gamma=0.9),
    # Without LayerNorm and with longer returns, the cheetah mostly learns to shuffle on its back.
    when(family="mamujoco")
    .use(layer_norm=True, return_steps=1)
    .use(share_params=False, width=128, n_envs=8, rollout=32, batch_size=256)
    .use(learning_starts=10_000, eval_episodes=4, final_episodes=32),
)

MASAC: Table = (
    *_EVERY_METHOD,
    when().use(twin_critics=True, alpha=0.1, alpha_lr=1e-3, target_entropy=-1.0),
)

MADDPG: Table = (
    *_EVERY_METHOD,
    when().use(twin_critics=False, target_noise=0.0, noise=0.2, logit_penalty=1e-3),
    when(algo="matd3").use(twin_critics=True, actor_every=2, target_noise=0.2),
)
