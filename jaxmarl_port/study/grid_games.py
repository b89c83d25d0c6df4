"""The warehouse and foraging at Mava's budget. The levels are read off the plots in its README."""

from jaxmarl_port.study.figure import Figure, Panel, Run

_BUDGET = ("steps", 20 * 10**6)
_LEVELS = {
    "tiny-2ag": {"Mava's MAPPO, 16 games": 16.0, "Mava's MAPPO, 256 games": 14.0},
    "tiny-4ag": {"Mava's MAPPO, 16 games": 24.0, "Mava's MAPPO, 256 games": 33.0},
}
_FORAGING_TASK = "2s-8x8-2p-2f-coop"

WAREHOUSE = Figure(
    seeds=3,
    runs=[Run(task, "MAPPO", "mappo", _BUDGET, {"env": f"rware/{task}"}) for task in _LEVELS],
    panels=[
        Panel(f"Robot warehouse, {task}", "eval_return", levels=levels, runs=(task,))
        for task, levels in _LEVELS.items()
    ],
)
FORAGING = Figure(
    seeds=3,
    runs=[
        Run(name, name.upper(), name, _BUDGET, {"env": f"lbf/{_FORAGING_TASK}"})
        for name in ("mappo", "ippo")
    ],
    panels=[
        Panel(f"Foraging, {_FORAGING_TASK}", "eval_return", levels={"Mava's recurrent MAPPO": 1.0})
    ],
)
