"""Adam with clipped gradients: one for the actor and one for the critic, or one for both."""

import optax

from jaxmarl_port.learners.actor_critic.settings import Settings
from jaxmarl_port.learners.actor_critic.team import Params


def make_optimizer(settings: Settings) -> optax.GradientTransformation:
    """For one set of weights."""
    if settings.shared_trunk:
        return _adam(settings, settings.lr)
    critic_lr = settings.lr if settings.critic_lr is None else settings.critic_lr
    by_owner = {"actor": _adam(settings, settings.lr), "critic": _adam(settings, critic_lr)}
    return optax.partition(by_owner, _owners)


def _owners(params: Params) -> dict[str, str]:
    return {name: "critic" if name.startswith("critic") else "actor" for name in params}


def _adam(settings: Settings, lr: float) -> optax.GradientTransformation:
    per_update = settings.epochs * settings.minibatches
    by_update = optax.linear_schedule(lr, lr * settings.anneal_to, settings.horizon)
    adam = optax.adam(lambda step: by_update(step // per_update), eps=1e-5)
    # As one vector, the step compiles to a few loops where each array would need its own.
    return optax.flatten(optax.chain(optax.clip_by_global_norm(settings.max_grad_norm), adam))
