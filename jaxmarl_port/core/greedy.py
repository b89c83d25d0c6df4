"""Whether a run is scored on its best actions or on sampled ones."""

from jaxmarl_port.core.methods import METHODS


def is_greedy(method: str, stated: object) -> bool | None:
    """`stated` is the run's `greedy`. None is for a user's own learner that does not say."""
    if isinstance(stated, bool):
        return stated
    return True if method in METHODS else None  # those without the option never sample
