"""The values that the actor-critics take for the options left out."""

from gymnasium.spaces import Box

from jaxmarl_envs.host.football.scenarios import SCENARIOS
from jaxmarl_port.acting.presets import ACTING, in_the_academy
from jaxmarl_port.options.presets import Table, other_than, when
from jaxmarl_port.tasks.options import TaskOptions

_EVERY_PRESET = (
    *ACTING,
    when()
    .use(encoder="auto", width=64, layers=2, cnn_layers=None, cnn_padding=None, activation="relu")
    .use(share_params=True, critic="central", shared_trunk=False, chunk=None, head_layers=0)
    .use(standardize_inputs=False, gain=0.01, value_gain=1.0, max_std=None, channel="broadcast")
    .use(clip=0.2, component_ratios=False, entropy=0.01, value_weight=1.0, huber=10.0)
    .use(gamma=0.99, gae_lambda=0.95, proper_time_limits=True, value_norm=True)
    .use(anneal_entropy_to=None, normalize_advantages=True, lagged_values=False)
    .use(death_masking=False),
    when(says_who_hears=True).use(channel="limited"),
)

_BLUFFING = ("poker", "liars_dice")


def _with_partners(config: TaskOptions) -> bool:
    return bool(config.partner)


def _responding(config: TaskOptions) -> bool:
    return bool(config.opponent) and not config.plays_its_past


# Against fixed opponents the best play is pure. But much entropy at first keeps a player from
# folding before it has learnt what to do next. Against a good policy there is little to win.
_BEST_RESPONSE = (
    when(_responding, preset="fast", family=_BLUFFING)
    .use(normalize_advantages=False, entropy=0.3, anneal_entropy_to=0.1, lr=3e-3)
    .use(greedy=True, final_episodes=2_000_000),
    when(_responding, preset="fast", family="poker", scenario="leduc").use(
        steps=4e7, final_episodes=10_000_000
    ),
)

_FULL_HANABI = {"preset": "fast", "family": "hanabi", "scenario": "full"}
_SMALL_HANABI = _FULL_HANABI | {"scenario": "small"}
_HANABI = (
    when(preset="fast", family="hanabi")
    .use(steps=2e7, n_envs=256, rollout=32, epochs=1, minibatches=4, agent_id=False, width=128)
    .use(mask_dead="all", entropy=0.02, lr=1e-3, gae_lambda=0.8, eval_every=100),
    when(**_FULL_HANABI)
    # Nearer to 1, the discount lets players learn to lose their lives before they have any points.
    .use(gamma=0.99)
    .use(steps=5e7, minibatches=8, lr=2e-3, anneal_to=0.03, gae_lambda=0.6)
    # With little entropy, players settle on playing only sure cards, which scores about 15.
    .use(entropy=0.15, anneal_entropy_to=0.25),
    when(**_FULL_HANABI, critic=other_than("agent"), standardize_inputs=False).use(
        encoder="hanabi"
    ),
    when(**_FULL_HANABI, critic="local").use(
        shared_trunk=True, layers=1, width=256, value_weight=2
    ),
    # With one life, players stop at two points unless entropy is weighed in the game's own units.
    when(**_SMALL_HANABI)
    .use(steps=6e6, rollout=8, minibatches=2, width=64, lr=3e-3, gae_lambda=0.4, eval_every=300)
    .use(normalize_advantages=False, entropy=0.4, anneal_entropy_to=0.25),
    when(preset="fast", family="hanabi", scenario="tiny").use(
        steps=2e5, n_envs=64, rollout=8, width=32, lr=3e-3, entropy=0.05, eval_every=20
    ),
)

_GRID = ("rware", "lbf")
# Agents see little, so they need memory. Mava scores sampled actions, as greedy ones can circle.
_GRID_GAMES = (
    when(preset="fast", family=_GRID).use(gru_layers=1, layers=1, anneal_to=0.0, greedy=False),
    when(preset="fast", family="rware")
    .use(n_envs=256, rollout=64, chunk=16, minibatches=8, lr=4e-3, gae_lambda=0.9, eval_every=40)
    # The first deliveries are rare. A random critic's noise would drown them, and halt the robots.
    .use(value_gain=0.0),
    when(preset="fast", family="lbf")
    .use(n_envs=128, rollout=32, chunk=32, epochs=1, gae_lambda=0.85)
    .use(standardize_inputs=True, eval_every=100),
    when(preset="fast", family="lbf", scenario=("8x8-2p-2f-coop", "2s-8x8-2p-2f-coop")).use(
        width=32
    ),
)

_FAST = (
    *_EVERY_PRESET,
    when(preset="fast")
    .use(n_envs=64, rollout=25, epochs=2, minibatches=4, value_clip=None, mask_dead="policy")
    # Greedy agents with one network and one view would always act alike, and can deadlock a game.
    .use(agent_id=True, gru_layers=0, layer_norm=False, input_norm=False)
    .use(lr=3e-3, anneal_to=0.1, max_grad_norm=0.5, eval_every=25),
    # A step on the host is dear, so updates are small and each rollout is used more.
    when(preset="fast", on_host=True).use(n_envs=16, rollout=64, epochs=4, lr=1e-3, greedy=False),
    # Any landmark is about ten steps away, and looking further only adds noise.
    when(preset="fast", family="mpe").use(
        gamma=0.85, gae_lambda=0.6, lr=6e-3, entropy=0.005, agent_id=False
    ),
    # Rivals' observations are padded alike, so they need not tell a role.
    when(preset="fast", family="mpe", has_rivals=True).use(agent_id=True),
    when(preset="fast", family="football").use(epochs=3, minibatches=8, lr=2e-3, entropy=0.003),
    when(preset="fast", family="pong")
    .use(greedy=False)  # the likeliest actions can rally until a round is drawn, at 10,000 steps
    .use(n_envs=128)  # a step on the host costs about the same for any number of games
    .use(entropy=0.03)  # with less, even sampled rallies grow long
    .use(agent_id=False, rollout=32, epochs=4, lr=3e-3, gamma=0.98, eval_every=50),
    when(preset="fast", family="matrix").use(steps=2e5, rollout=8, eval_every=20),
    # Under other-play the exact gradient leads away from the odd lever. Entropy keeps that valley
    # shallow, and small, noisy steps leave it.
    when(preset="fast", family="matrix", scenario="matching_levers")
    .use(steps=5e4, n_envs=4, rollout=1, epochs=1, minibatches=1, eval_every=500)
    .use(agent_id=False, layers=1, width=8, normalize_advantages=False, entropy=0.1, lr=0.1),
    when(preset="fast", family="smax")
    .use(n_envs=128, rollout=32, minibatches=16, lr=2e-3, standardize_inputs=True, eval_every=10)
    # With little entropy at first, an outnumbered team settles for a charge that it nearly wins.
    .use(entropy=0.03, anneal_entropy_to=0.1),
    when(preset="fast", family="overcooked").use(
        encoder="mlp", n_envs=32, rollout=128, epochs=4, lr=1e-3, greedy=False, eval_every=10
    ),
    # Beside a frozen partner, a step teaches from one seat rather than two.
    when(_with_partners, preset="fast", family="overcooked").use(steps=2e6),
    # Agents that knew their position in the team could share out the levers without a word.
    when(preset="fast", family=("levers", "traffic_junction")).use(
        agent_id=False, width=32, layers=1, steps=2e6
    ),
    when(preset="fast", family="levers")
    .use(n_envs=2048, rollout=1, epochs=1, minibatches=2, lr=1e-2)
    # Near a uniform policy there is no gradient, so it starts far off and is not drawn back.
    .use(gain=1.0, entropy=0.0)
    .use(greedy=False),  # a silent team's best policy is random
    # With little entropy, cars learn never to brake before they have anything to hear.
    when(preset="fast", family="traffic_junction").use(
        n_envs=128, rollout=20, gamma=0.8, gae_lambda=0.7, entropy=0.05
    ),
    # A waiting player is in no loss. Self-play needs entropy to keep meeting weak moves.
    when(preset="fast", takes_turns=True, family=other_than("hanabi"))
    .use(mask_dead="all", entropy=0.3, lr=3e-3, greedy=True)
    .use(eval_episodes=64, final_episodes=500),  # as a win rate is noisy
    # A hand is short and mostly luck, so batches are large, and scores take many episodes.
    when(preset="fast", family=_BLUFFING)
    .use(steps=1e7, n_envs=256, rollout=32, epochs=1, minibatches=2, agent_id=False)
    # Plain self-play circles less with small steps and much entropy.
    .use(gamma=1.0, entropy=0.2, lr=5e-4, anneal_to=0.0, eval_every=50),
    when(preset="fast", family="poker", scenario="kuhn").use(steps=5e6, eval_every=10),
    when(family=_BLUFFING)
    .use(greedy=False)  # an equilibrium is mixed
    .use(eval_episodes=2048, final_episodes=100_000),
    *_BEST_RESPONSE,
    *_HANABI,
    *_GRID_GAMES,
    # One pass through the small network of Mnih et al. 2016 serves actor and critic.
    when(preset="fast", has_pixels=True)
    .use(critic="local", shared_trunk=True, value_weight=0.5)
    .use(cnn_layers="16x8x4,32x4x2", layers=1, width=128),
    # The ball is two pixels wide, so inputs are standardised. Disjoint patches are cheap.
    when(preset="fast", has_pixels=True, family="pong")
    .use(standardize_inputs=True, cnn_layers="16x4x4,16x3x2", width=64)
    .use(n_envs=32, epochs=2, lr=1e-3, gae_lambda=0.9, eval_every=100),
)


def _continuous_actions(config: TaskOptions) -> bool:
    return isinstance(config.task.spec.action_space, Box)


def _variant_left_to_the_paper(config: TaskOptions) -> bool:
    given = config.game_options
    needs_mpe2 = given.get("continuous_actions") or "local_ratio" in given
    needs_mpe2 = needs_mpe2 or config.task.spec.scenario == "simple_tag"  # which it did not play
    return given.get("variant", "paper") == "paper" and not needs_mpe2


def _one_side(config: TaskOptions) -> bool:
    return not config.game_options.get("right_players")


def _several_players(config: TaskOptions) -> bool:
    return config.game_options.get("players", 1) != 1 or not _one_side(config)


def _whole_team(config: TaskOptions) -> int:
    """HARL's players, which are also MAT's wherever both played. In a match, all that there are."""
    scenario = config.task.spec.scenario or ""
    is_match = scenario in SCENARIOS and not in_the_academy(config)
    return _HARL_PLAYERS.get(scenario, SCENARIOS[scenario].left if is_match else 1)


_PLAYERS = {
    "academy_3_vs_1_with_keeper": 3,
    "academy_counterattack_easy": 4,
    "academy_counterattack_hard": 4,
    "academy_corner": 10,
    "academy_pass_and_shoot_with_keeper": 2,
    "academy_run_pass_and_shoot_with_keeper": 2,
}
_HARL_PLAYERS = _PLAYERS | {"academy_corner": 11, "academy_single_goal_versus_lazy": 11}
_FOOTBALL = {"preset": "paper", "family": "football"}
_GFOOTBALL = {**_FOOTBALL, "engine": other_than("envpool")}

# The defaults of Yu et al. 2022, from which the other authors' code also starts.
_PAPER = (
    *_FAST,
    when(preset="paper")
    .use(epochs=15, minibatches=1, value_clip=0.2, mask_dead="all")
    .use(agent_id=False, gru_layers=1, layer_norm=True, input_norm=None)
    .use(lr=7e-4, anneal_to=1.0, max_grad_norm=10.0),
)
_ON_VECTORS = when(**_GFOOTBALL).give_the_game(observation="simple115v2", rewards="checkpoints")
# Rivals see one state and expect opposite returns. With turns, only the mover's value counts.
_RIVALS_AT_ONCE = (
    when(critic="central", takes_turns=False, has_rivals=True).use(critic="agent"),
    when(family="pong", needs_seats=True, critic="central").use(critic="agent"),  # both its bats
)

MAPPO: Table = (
    *_PAPER,
    # Winning takes each unit's own well-timed moves. On 2s3z, such short returns learn slowly.
    when(preset="fast", family="smax", scenario="5m_vs_6m").use(gae_lambda=0.7),
    when(preset="fast", family="smax", scenario="5m_vs_6m", critic="central").use(critic="agent"),
    # A critic that still sees the battle after a unit's death lets the team settle for a charge.
    when(preset="fast", family="smax", scenario="5m_vs_6m", critic="agent").use(death_masking=True),
    # From their training scripts. Those for football also serve any game that they did not play.
    when(preset="paper", family=other_than("mpe", "smax", "overcooked", "hanabi")).use(
        steps=25e6, n_envs=50, rollout=200, chunk=10, minibatches=2, lr=5e-4
    ),
    _ON_VECTORS,
    when(**_FOOTBALL).use(critic="local", proper_time_limits=False),
    when(_one_side, **_FOOTBALL).use(team_reward=True),  # both sides' rewards would sum to zero
    when(**_FOOTBALL, scenario=("academy_corner", "academy_counterattack_hard")).use(
        steps=50e6, rollout=1000
    ),
    *(when(**_GFOOTBALL, scenario=x).give_the_game(players=n) for x, n in _PLAYERS.items()),
    when(preset="paper", family="mpe").use(n_envs=128, rollout=25, proper_time_limits=False),
    when(_variant_left_to_the_paper, preset="paper", family="mpe").give_the_game(variant="paper"),
    when(preset="paper", family="mpe", scenario="simple_spread").use(
        steps=20e6, epochs=10, activation="tanh"
    ),
    when(preset="paper", family="mpe", scenario="simple_reference").use(
        steps=3e6, component_ratios=True
    ),
    when(preset="paper", family="mpe", scenario="simple_speaker_listener").use(
        steps=2e6, share_params=False
    ),
    # From the settings files of JaxMARL 0.2.0.
    when(preset="paper", family=("smax", "overcooked"))
    .use(rollout=128, epochs=4, minibatches=4, anneal_to=0.0, layer_norm=False, input_norm=False)
    .use(value_weight=0.5, value_norm=False, huber=1e9, proper_time_limits=False),
    when(preset="paper", family="smax")
    .use(steps=1e7, n_envs=128, width=128, layers=1, head_layers=1, mask_dead="none")
    .use(lr=2e-3, max_grad_norm=0.25, entropy=0.0, eval_every=30),
    when(preset="paper", family="overcooked")
    .use(steps=5e6, n_envs=16, encoder="mlp", activation="tanh", gru_layers=0)
    .use(lr=2.5e-4, max_grad_norm=0.5, greedy=False, eval_every=120),
    when(preset="paper", family="hanabi")
    .use(steps=1e10, n_envs=1024, rollout=128, epochs=4, minibatches=4, eval_every=400)
    .use(width=128, gru_layers=0, layer_norm=False, input_norm=False, mask_dead="none")
    .use(lr=5e-4, anneal_to=0.0, max_grad_norm=0.5, value_weight=0.5, value_norm=False, huber=1e9)
    .use(value_gain=0.01, critic="local"),  # its "world state" is each player's own observation
    # From Mava's settings files. Each of its updates averages over two batches of 16 games.
    when(preset="paper", family=_GRID)
    .use(steps=2e7, n_envs=32, rollout=128, epochs=4, minibatches=2, chunk=None, eval_every=25)
    .use(width=128, agent_id=True, layer_norm=False, input_norm=False, greedy=False)
    .use(lr=2.5e-4, max_grad_norm=0.5, value_weight=0.5, value_norm=False, huber=1e9)
    .use(proper_time_limits=False),
    when(preset="paper", family="rware").use(gru_layers=0),
    when(preset="paper", family="lbf").use(layers=1, head_layers=1),
    *_RIVALS_AT_ONCE,
)

IPPO: Table = (
    *MAPPO,
    when(preset="paper", family="smax").use(
        lr=4e-3, clip=0.05, value_clip=0.05, entropy=0.01, shared_trunk=True, layers=0
    ),
    when(preset="paper", family="hanabi").use(
        shared_trunk=True, layers=0, head_layers=1, width=512, anneal_to=1.0, value_gain=1.0
    ),
)

# From the training scripts of Liu et al. 2020. The trunk is the Nature CNN.
HTS: Table = (
    *_PAPER,
    when(preset="paper")
    .use(steps=5e6, n_envs=16, rollout=128, epochs=2, minibatches=8, lagged_values=True)
    .use(lr=3.43e-4, anneal_to=0.0, max_grad_norm=0.64, gamma=0.993, proper_time_limits=False)
    .use(clip=0.08, value_clip=0.08, entropy=0.003, value_weight=0.5, value_norm=False)
    .use(critic="local", shared_trunk=True, layers=0, width=512, gru_layers=0)
    .use(layer_norm=False, input_norm=False, greedy=False, eval_every=50),
    when(**_FOOTBALL).give_the_game(stacked=True),
    when(**_GFOOTBALL).give_the_game(rewards="checkpoints"),
    when(_several_players, **_FOOTBALL).use(share_params=False),
    when(preset="paper", family="atari").give_the_game(clip_rewards=True, episodic_life=True),
    *_RIVALS_AT_ONCE,
)

MMD: Table = (
    *_FAST,
    when().use(kl=0.05, magnet=None, magnet_updates=50, barrier=None),
    when(has_rivals=True).use(greedy=False),
    # Advantages keep the game's units, in which the pulls are weighed.
    when(preset="fast", family=_BLUFFING)
    .use(normalize_advantages=False, lr=1e-2, gae_lambda=0.5)
    .use(magnet=0.3, entropy=0.05, barrier=0.05, anneal_entropy_to=0.1),
    when(preset="fast", family="poker", scenario="leduc")
    .use(steps=1e8, eval_every=100)
    .use(magnet=4.0, entropy=0.08, barrier=0.08, anneal_entropy_to=0.3),
    when(preset="fast", family="liars_dice").use(steps=15e6, magnet=1.0),
    *_BEST_RESPONSE,
    when(_responding, preset="fast", family=_BLUFFING).use(magnet=None, barrier=None),
    # The best settings of Rudolph et al. 2026 for phantom tic-tac-toe, and then for liar's dice.
    when(preset="paper")
    .use(steps=1e7, n_envs=8, rollout=128, epochs=4, minibatches=4, eval_every=250)
    .use(lr=2.5e-4, anneal_to=0.0, max_grad_norm=0.5, entropy=0.05, greedy=False)
    .use(clip=0.1, value_clip=0.1, value_weight=0.5, value_norm=False, huber=1e9, mask_dead="all")
    .use(critic="local", width=512, layers=3, activation="tanh", gru_layers=0)
    .use(agent_id=False, layer_norm=False, input_norm=False),
    when(preset="paper", family="liars_dice")
    .use(rollout=256, epochs=8, minibatches=1, lr=6.25e-5, entropy=0.1, kl=0.025)
    .use(clip=0.025, value_clip=0.025, value_weight=0.0625),
    *_RIVALS_AT_ONCE,
)

_IN_TURN = (
    *_PAPER,
    when(preset="fast", family="smax").use(entropy=0.01),  # which they cannot anneal
    when(preset="paper").use(steps=1e7, gru_layers=0, lr=5e-4, eval_every=25),
    when(_continuous_actions, preset="paper").use(max_std=0.5),
    _ON_VECTORS,
    when(**_GFOOTBALL).give_the_game(players=_whole_team),
)

HAPPO: Table = (
    *_IN_TURN,
    when(preset="fast", family="smax").use(minibatches=8, lr=3e-3),
    when(**_FULL_HANABI).use(entropy=0.08),  # as it cannot fade
    when(**_SMALL_HANABI).use(entropy=0.3),
    when(preset="paper").use(n_envs=20, rollout=200, epochs=5, width=128),  # HARL's defaults
    # From HARL's tuned settings. Its game reports no time limit, which therefore ends the return.
    when(**_FOOTBALL)
    .use(steps=25e6, n_envs=50, epochs=15, minibatches=2)
    .use(width=64, anneal_to=0.0, proper_time_limits=False),
    when(**_FOOTBALL, scenario="academy_counterattack_hard").use(steps=50e6, rollout=1000),
    when(**_FOOTBALL, scenario="academy_pass_and_shoot_with_keeper").use(gru_layers=1, chunk=10),
    when(**_FOOTBALL, scenario="academy_run_pass_and_shoot_with_keeper").use(anneal_to=1.0),
)

# `paper` has the settings of Wen et al. 2022 for SMAC's 6h_vs_8z, and for football. In their
# scripts a flag such as --use_value_active_masks turns that mask off.
MAT: Table = (
    *_IN_TURN,
    when().use(activation="gelu", layers=1),
    when(preset="fast").use(lr=1e-3),
    when(**_FULL_HANABI).use(encoder="auto", width=128, value_weight=1.0, gamma=0.97, entropy=0.05),
    when(preset="paper")
    .use(n_envs=32, rollout=100, clip=0.05, value_clip=0.05)
    .use(proper_time_limits=False, mask_dead="policy", agent_id=True),
    when(**_FOOTBALL)
    .use(n_envs=20, rollout=200, epochs=10, max_grad_norm=0.5)
    .use(mask_dead="none", agent_id=False),
    when(**_GFOOTBALL).give_the_game(rewards="mat"),
)

TALKING: Table = _FAST
IC3NET: Table = (*TALKING, when().use(critic="agent"), when(**_FULL_HANABI).use(encoder="auto"))
