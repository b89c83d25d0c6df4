"""Two-player Hanabi, with the three methods for which JaxMARL has settings."""

from jaxmarl_port.study.figure import Figure, Panel, Run

_BUDGET, _GAME = ("steps", 10**10), {"env": "hanabi"}
_LEVELS = {"JaxMARL's IPPO, 1e10 steps": 24.18, "Rainbow": 20.64}

HANABI = Figure(
    seeds=3,
    runs=[Run(name, name.upper(), name, _BUDGET, _GAME) for name in ("ippo", "mappo", "pqn")],
    panels=[Panel("Hanabi, two players", "eval_return", levels=_LEVELS)],
)
