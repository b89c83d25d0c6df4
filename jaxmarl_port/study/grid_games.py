"""The warehouse and foraging at Mava's budget. The levels are read off the plots in its README."""

from jaxmarl_port.study.figure import Figure, Panel, Run

_BUDGET = ("steps", 20 * 10**6)
_METHODS = ("mappo", "ippo")  # those that Mava's README plots


def _figure(family: str, title: str, levels_by_task: dict[str, dict[str, float]]) -> Figure:
    runs, panels = [], []
    for task, levels in levels_by_task.items():
        game = {"env": f"{family}/{task}"}
        own = [Run(f"{task}-{name}", name.upper(), name, _BUDGET, game) for name in _METHODS]
        names = tuple(run.name for run in own)
        runs += own
        panels.append(Panel(f"{title}, {task}", "eval_return", levels=levels, runs=names))
    return Figure(seeds=3, runs=runs, panels=panels)


WAREHOUSE = _figure(
    "rware",
    "Robot warehouse",
    {
        "tiny-2ag": {"Mava's MAPPO, 16 games": 16, "Mava's MAPPO, 256 games": 14},
        "tiny-4ag": {"Mava's MAPPO, 16 games": 24, "Mava's MAPPO, 256 games": 33},
    },
)
FORAGING = _figure("lbf", "Foraging", {"2s-8x8-2p-2f-coop": {"Mava's recurrent MAPPO": 1.0}})
