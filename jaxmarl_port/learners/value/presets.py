"""The values that the value-based methods take for the options left out."""

from jaxmarl_port.acting.presets import ACTING
from jaxmarl_port.options.presets import Table, when

_FULL_HANABI = {"preset": "fast", "family": "hanabi", "scenario": "full"}
_SMALL_HANABI = _FULL_HANABI | {"scenario": "small"}
_TINY_HANABI = _FULL_HANABI | {"scenario": "tiny"}

_EVERY_PRESET = (
    *ACTING,
    when()
    .use(encoder="auto", width=64, layers=2, cnn_layers=None, cnn_padding=None, activation="relu")
    .use(agent_id=True, input_norm=False, layer_norm=True, mixer_width=32, hypernet_width=64)
    .use(gamma=0.99, reward_scale=1.0, final_epsilon=0.05, epsilon_decay_share=0.1)
    .use(max_grad_norm=10.0, buffer_size=100_000, batch_size=32, double_q=True)
    .use(wait_value=False, dueling=False, epsilon=1.0),
    when(takes_turns=True).use(wait_value=True),
    # Agents that knew their positions could share out the levers without a word.
    when(family="levers").use(agent_id=False),
    # A mixer that starts steep makes the values grow without bound on SMAX.
    when(preset="fast").use(
        gru_layers=0, mixer_gain=0.1, optimizer="adam", lr=2e-3, anneal_to=0.1, td_lambda=0.6
    ),
    when(preset="fast", has_pixels=True).use(
        cnn_layers="16x8x4,32x4x2", layers=1, width=128, buffer_size=20_000
    ),
    # With every action tried equally, the values that a method converges to can be worked out.
    when(preset="fast", family="matrix").use(
        steps=1e5, final_epsilon=1.0, td_lambda=0.0, anneal_to=0.0
    ),
    # Against a partner that only explores, the nine best levers tie.
    when(preset="fast", family="matrix", scenario="matching_levers").use(
        final_epsilon=0.05, agent_id=False
    ),
    when(preset="fast", family="mpe").use(gamma=0.85),
    when(preset="fast", family="overcooked").use(encoder="mlp", buffer_size=50_000),
    when(preset="fast", family="hanabi")
    .use(steps=5e6, agent_id=False, width=128, td_lambda=0.5)
    .use(dueling=True, epsilon=0.3, final_epsilon=0.01),  # a few random plays lose every point
    when(**_FULL_HANABI).use(
        steps=5e7, encoder="hanabi", lr=1e-3, anneal_to=0.03, epsilon_decay_share=0.05
    ),
    when(**_SMALL_HANABI)
    .use(steps=6e6, width=64, dueling=False, td_lambda=0.3)
    .use(epsilon=1.0, epsilon_decay_share=0.5),
    when(**_TINY_HANABI).use(steps=2e5, width=32, epsilon=1.0, epsilon_decay_share=0.5),
    when(family="smax").use(reward_scale=10.0),
    # `paper` is from the settings files of JaxMARL 0.2.0. Those for SMAX also serve any other game.
    when(preset="paper").use(
        steps=1e7, rollout=128, chunk=128, gru_layers=1, width=512, optimizer="radam"
    ),
    # JaxMARL sums the rewards of a team there.
    when(preset="paper", family="mpe", needs_team_reward=True).use(team_reward=True),
)
_KITCHEN = (
    when(preset="paper", family="overcooked")
    .use(steps=5e6, chunk=1, agent_id=False, gru_layers=0, layers=2, anneal_to=0.0)
    .use(cnn_layers="32x5x1,32x3x1,32x3x1", cnn_padding=True)
)

REPLAY: Table = (
    *_EVERY_PRESET,
    when().use(layer_norm=False),
    when(preset="fast")
    .use(n_envs=32, rollout=8, chunk=8, gradient_steps=3)
    .use(target_every=50, learning_starts=5000, eval_every=200),
    when(preset="fast", on_host=True).use(
        n_envs=16, gradient_steps=4, lr=1e-3, learning_starts=1000
    ),
    when(preset="fast", family="matrix").use(gradient_steps=4, eval_every=20),
    when(preset="fast", family="smax").use(lr=1e-3),
    when(preset="fast", family="hanabi", scenario=("full", "small")).use(
        n_envs=128, gradient_steps=2, batch_size=64, layer_norm=True, eval_every=800
    ),
    when(preset="paper")
    .use(n_envs=16, gradient_steps=8, buffer_size=5000 * 128, learning_starts=10_000)
    .use(layers=1, mixer_width=64, hypernet_width=256, mixer_gain=0.001)
    .use(lr=5e-5, anneal_to=1.0, td_lambda=0.0, target_every=80, eval_every=244),
    when(preset="paper", family="mpe")
    .use(n_envs=8, rollout=25, chunk=25, gradient_steps=1, buffer_size=5000 * 25)
    .use(width=64, mixer_width=32, hypernet_width=128, lr=5e-3, anneal_to=0.0)
    .use(gamma=0.9, max_grad_norm=25.0, target_every=200, eval_every=2500),
    _KITCHEN.use(n_envs=32, rollout=1, gradient_steps=4, batch_size=128, buffer_size=100_000)
    .use(width=64, lr=7e-5, max_grad_norm=1.0, target_every=40)
    .use(learning_starts=1000, double_q=False, eval_every=7812),
)

PQN: Table = (
    *_EVERY_PRESET,
    when().use(max_grad_norm=1.0),
    when(preset="fast").use(n_envs=64, rollout=16, chunk=1, epochs=2, minibatches=4, eval_every=50),
    when(preset="fast", on_host=True).use(n_envs=16, rollout=32, epochs=4, lr=1e-3),
    when(preset="fast", family="matrix").use(eval_every=5),
    when(preset="fast", family="mpe").use(td_lambda=0.3),
    when(preset="fast", family="smax").use(td_lambda=0.85),
    when(**_FULL_HANABI).use(n_envs=256, rollout=8, epochs=1, eval_every=400),
    when(**_SMALL_HANABI).use(n_envs=256, rollout=8, epochs=1, minibatches=2, eval_every=300),
    when(preset="paper")
    .use(n_envs=128, epochs=4, minibatches=16, mixer_gain=1.0, lr=2.5e-4, anneal_to=0.0)
    .use(td_lambda=0.85, final_epsilon=0.01, eval_every=30),
    when(preset="paper", family="smax").use(input_norm=True),
    when(preset="paper", family="mpe")
    .use(n_envs=256, rollout=16, chunk=1, gru_layers=0, width=256, lr=5e-4, anneal_to=1.0)
    .use(gamma=0.9, td_lambda=0.3, final_epsilon=0.1, eval_every=122),
    when(preset="paper", family="hanabi")
    .use(steps=1e10, n_envs=1024, rollout=1, chunk=1, epochs=1, minibatches=1, eval_every=50_000)
    .use(gru_layers=0, layers=3, lr=3e-4, anneal_to=1.0, max_grad_norm=0.5)
    .use(dueling=True, td_lambda=0.0, epsilon=0.01, final_epsilon=0.001),
    _KITCHEN.use(n_envs=64, rollout=16, lr=7.5e-5, max_grad_norm=10.0, td_lambda=0.5).use(
        final_epsilon=0.2, epsilon_decay_share=0.2, eval_every=48
    ),
)
