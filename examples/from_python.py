"""Trains, scores and plots a run from Python, and then plays an episode with its policy."""

import jax
from predict import next_observation
from residual import Residual

import jaxmarl_port

config = jaxmarl_port.MappoConfig(
    network=Residual(blocks=1), extra_loss=next_observation, steps=2e5, seeds=2
)
run = jaxmarl_port.train(config, on_row=lambda row: print(row["update"], row["extra_loss"]))
print(jaxmarl_port.evaluate(run.folder, episodes=100)["final"]["eval_return"])
jaxmarl_port.plot([run.folder], run.folder / "curve.pdf", labels=["Residual"])

policy = jaxmarl_port.load_policy(run.folder, seed=1)
key = jax.random.key(0)
state, step = policy.env.reset(key)
memory = policy.start()
while not step.done:
    key, step_key = jax.random.split(key)
    memory, action = policy.act(memory, step)  # give it a key to sample
    state, step = policy.env.step(state, action, step_key)
