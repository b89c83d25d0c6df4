"""MAPPO's game steps per second on one core, beside a float32 matrix product in the same run."""

from timing import matmul_gflops, pin_to_one_core, time_updates

from jaxmarl_port.learners.actor_critic import MappoConfig

# Each with the updates in one repeat.
CASES = {
    "default": (MappoConfig(), 50),
    # The network and batches of JaxMARL's recurrent MAPPO on the same game.
    "JaxMARL's sizes": (
        MappoConfig(
            n_envs=16,
            rollout=128,
            epochs=4,
            minibatches=4,
            width=128,
            layers=1,
            gru_layers=1,
            head_layers=1,
            value_clip=0.2,
        ),
        3,
    ),
}


def gflop_per_update(config: MappoConfig) -> float:
    """Of the networks' products: one pass to play or value, and three for each epoch."""
    game, width = config.game, config.width
    agents, inputs, actions = game.n_agents, 6 * game.n_agents, 5
    inner = width**2 * (config.layers - 1 + 6 * config.gru_layers + config.head_layers)
    actors = agents * (inner + width * (inputs + actions))
    critic = inner + width * agents * (inputs + 1)
    return 2e-9 * (actors + critic) * (1 + 3 * config.epochs) * config.steps_per_update


def main() -> None:
    print(f"{pin_to_one_core()}; mpe/simple_spread; medians of 5 repeats")
    matmul = matmul_gflops()
    print(f"matmul: {matmul} GFLOP/s")
    for name, (config, per_repeat) in CASES.items():
        updates, compile_s = time_updates(config, per_repeat)
        median, low, high = (rate * config.steps_per_update for rate in updates)
        share = updates.median * gflop_per_update(config) / matmul.median
        print(
            f"{name}: {median:,.0f} ({low:,.0f} to {high:,.0f}) steps per second, "
            f"{share:.0%} of the matmul's rate; compiled in {compile_s:.1f} s"
        )


if __name__ == "__main__":
    main()
