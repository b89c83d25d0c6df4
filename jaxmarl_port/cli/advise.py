"""`jaxmarl-port advise [DIR] --hand CARDS`."""

import json
from dataclasses import dataclass

from jaxmarl_port.cli.dmc_folder import DmcPolicyOptions, add_dmc_folder
from jaxmarl_port.cli.parser import Parser
from jaxmarl_port.learners.dmc import STRONG_POLICY
from jaxmarl_port.options.option import option
from jaxmarl_port.report.table import align
from jaxmarl_port.runner.compilation import mending_cache

_ROWS = 10
_POSITION = {
    "hand": ("CARDS", "all that the player to move now holds, such as 33556789TJQKA22BR"),
    "history": ("MOVES", 'every move so far, from the landlord\'s first, such as "44 pass 77"'),
    "bids": ("BIDS", 'with --bidding: every bid so far, such as "1 pass" or "call rob"'),
    "kitty": ("CARDS", "with --bidding: the three cards that the landlord took"),
}


@dataclass(frozen=True, kw_only=True)
class AdviseOptions(DmcPolicyOptions):
    """Ranks the moves, or the bids, of a position in DouDizhu."""

    json: bool = option(False, f"print every move as JSON, in place of a table of the best {_ROWS}")


def main(arguments: list[str]) -> int:
    parser = Parser("jaxmarl-port advise", AdviseOptions.__doc__)
    add_dmc_folder(parser, STRONG_POLICY)
    for name, (placeholder, text) in _POSITION.items():
        parser.add_argument(f"--{name}", required=name == "hand", metavar=placeholder, help=text)
    parser.add_options(AdviseOptions)
    flags = parser.read(arguments)
    position = {name: flags.pop(name) for name in _POSITION if name in flags}
    folder, options = flags.pop("folder"), AdviseOptions(**flags)
    with mending_cache():
        advice = options.open(folder).advise(**position, bidding=options.bidding)

    rows = [(each.move or "pass", each.value, each.win_chance) for each in advice]
    header = ("move", "value", "win_chance")
    if options.json:
        print(json.dumps([dict(zip(header, row, strict=True)) for row in rows]))
        return 0
    table = [(move, f"{x:+.2f}", "-" if p is None else f"{p:.1%}") for move, x, p in rows[:_ROWS]]
    print(*align([header, *table], n_texts=1), sep="\n")
    if len(rows) > _ROWS:
        print(f"{len(rows) - _ROWS} more with --json.")
    return 0
