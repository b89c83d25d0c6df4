"""Our games and Jumanji's, played side by side from Jumanji's starts."""

from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import chi2_contingency


def play_both(pair, episodes):
    """Counts of the pair's events, and of the episodes in which each thing `differs`.

    An episode's noise is the share of its actions that are random, masked ones too.
    """
    ours, theirs = pair.ours, pair.theirs

    def differences(step, timestep):
        return {
            "obs": (step.obs != timestep.observation.agents_view).any(),
            "mask": (step.action_mask != timestep.observation.action_mask).any(),
            "reward": (abs(step.reward - timestep.reward.sum()) > 1e-6).any(),
            "done": step.done != timestep.last(),
            "terminated": step.terminated != (timestep.discount == 0).all(),
        }

    def episode(key, noise):
        def advance(now):
            state, step, other, _, counts = now
            keys = jax.random.split(jax.random.fold_in(key, state.time), 3)
            drawn = jax.random.randint(keys[0], (ours.n_agents,), 0, int(ours.action_space.n))
            is_random = jax.random.uniform(keys[1], drawn.shape) < noise
            action = jnp.where(is_random, drawn, pair.script(state, step))
            other, timestep = theirs.step(other, action)
            after, shown = pair.step_like(other, timestep, state, action, keys[2])
            events = pair.events(state, step, action, after, shown)
            counts = {name: counts.get(name, 0) + x.sum() for name, x in events.items()}
            return after, shown, other, differences(shown, timestep), counts

        def goes_on(now):
            return ~now[1].done & ~jnp.stack(list(now[3].values())).any()

        other, timestep = theirs.reset(key)
        state, step = pair.copy(other)
        events = pair.events(state, step, jnp.zeros(ours.n_agents, int), state, step)
        first = state, step, other, differences(step, timestep), dict.fromkeys(events, 0)
        return jax.lax.while_loop(goes_on, advance, first)[3:]

    keys = jax.random.split(jax.random.key(0), episodes)
    noises = np.resize(np.float32([0, 0.05, 0.3, 1]), episodes)
    results = jax.jit(lambda *x: jax.lax.map(lambda each: episode(*each), x))(keys, noises)
    return [{name: int(x.sum()) for name, x in part.items() if x.any()} for part in results]


def assert_start_alike(pair, features, n=20_000):
    """Each of the `features` of a state, [n] or [n, parts], is spread as in Jumanji's starts."""

    @jax.jit
    @jax.vmap
    def draw(key):
        own, other = jax.random.split(key)
        return features(pair.ours.reset(own)[0]), features(
            pair.copy(pair.theirs.reset(other)[0])[0]
        )

    ours, theirs = jax.device_get(draw(jax.random.split(jax.random.key(0), n)))
    for name in ours:
        for samples in zip(ours[name].reshape(n, -1).T, theirs[name].reshape(n, -1).T, strict=True):
            counts = [Counter(sample.tolist()) for sample in samples]
            assert counts[0].keys() == counts[1].keys(), name
            table = [[count[value] for value in counts[0]] for count in counts]
            assert chi2_contingency(table).pvalue > 1e-4, name
