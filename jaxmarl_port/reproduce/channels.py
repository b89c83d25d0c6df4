"""The figure of CommNet, IC3Net and TarMAC, each beside the same learner in silence."""

from typing import Any

from jaxmarl_port.reproduce.plan import Figure, Panel, Run

_METHODS = {"commnet": "CommNet", "ic3net": "IC3Net", "tarmac": "TarMAC"}
_OPTIONS = {"preset": "fast", "eval_episodes": 512, "final_episodes": 10_000}  # none has a paper's


def _runs(game: str, env: str, silent: dict[str, str]) -> list[Run]:
    def run(name: str, label: str, method: str, **own: Any) -> Run:
        options = _OPTIONS | {"env": env} | own
        return Run(f"{game}-{name}", label, method, ("steps", 2 * 10**6), options)

    return [run(method, label, method) for method, label in _METHODS.items()] + [
        run(f"silent-{method}", label, method, silent=True) for method, label in silent.items()
    ]


# In silence TarMAC is CommNet. IC3Net still differs, where its agents are paid unequally.
_LEVERS = _runs("levers", "levers", {"commnet": "Silent"})
_JUNCTION = _runs(
    "junction",
    "traffic_junction/easy",
    {"commnet": "Silent, team's reward", "ic3net": "Silent, own rewards"},
)
_ON_LEVERS, _ON_JUNCTION = (tuple(run.name for run in runs) for runs in (_LEVERS, _JUNCTION))
_EASY = "Easy junction, entry chance 0.3, blind cars"

CHANNELS = Figure(
    seeds=3,
    runs=_LEVERS + _JUNCTION,
    panels=[
        Panel(
            "Levers",
            "eval_return",
            levels={"CommNet's paper": 0.94, "best possible in silence": 0.59},
            runs=_ON_LEVERS,
        ),
        Panel(_EASY, "success_rate", levels={"never braking": 0.28}, runs=_ON_JUNCTION),
        Panel(_EASY, "arrivals", runs=_ON_JUNCTION),
    ],
)
