"""What the user has asked of a report's names, order and reference, checked against its labels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from jaxmarl_envs.errors import InputError, find_spelling, suggest
from jaxmarl_port.files.figures import printable
from jaxmarl_port.report.marks import some
from jaxmarl_port.report.naming import grouped
from jaxmarl_port.report.options import ReportOptions
from jaxmarl_port.report.results import Cell
from jaxmarl_port.report.words import game_words, method_words, with_setting


@dataclass(frozen=True)
class Layout:
    names: Mapping[str, str] = field(default_factory=dict)  # by label, family or game
    order: Sequence[str] = ()  # of any of those
    reference: str | None = None  # a label
    x_label: str | None = None
    y_label: str | None = None

    def place(self, *names: str) -> int:
        """Of the first that `order` has. What it leaves out follows, in the order that it had."""
        return next((self.order.index(x) for x in names if x in self.order), len(self.order))

    def ordered(self, cells: Iterable[Cell]) -> list[Cell]:
        by_label = grouped(cells, lambda cell: cell.label).values()
        groups = sorted(by_label, key=lambda own: self.place(own[0].label, own[0].family))
        return [cell for own in groups for cell in sorted(own, key=lambda x: self.place(x.game))]

    def name_labels(self, cells: Iterable[Cell]) -> dict[str, str]:
        def name(cell: Cell) -> str:
            if cell.family in self.names:
                return with_setting(self.names[cell.family], cell.label.removeprefix(cell.family))
            return method_words(
                cell.label, cell.family, cell.run.known_as if cell.folders else None
            )

        return self._told_apart({cell.label: name(cell) for cell in cells})

    def name_games(self, cells: Iterable[Cell]) -> dict[str, str]:
        return self._told_apart({cell.game: game_words(cell.game, cell.env) for cell in cells})

    def _told_apart(self, words: dict[str, str]) -> dict[str, str]:
        """Labels whose words would be the same stay as they are."""
        words = {label: self.names.get(label, own) for label, own in words.items()}
        alike = grouped(words, words.__getitem__)
        return {
            label: own if len(alike[own]) == 1 else self.names.get(label, label)
            for label, own in words.items()
        }


def read_layout(
    options: ReportOptions, families: Mapping[str, str], games: Collection[str]
) -> Layout:
    """`families` has each label's. The user may write a label or the name that it was given."""
    methods = list(dict.fromkeys([*families, *families.values()]))
    names = _read_names(options.labels or (), methods, games)

    def find(typed: str, flag: str, known: Sequence[str], kind: str) -> str:
        spellings = {x: x for x in known} | {
            name: x for x, name in names.items() if x in known and name not in known
        }
        typed = printable(typed.strip())
        if found := typed if typed in spellings else find_spelling(typed, spellings):
            return spellings[found]
        raise InputError(f"{flag} names {typed!r}, which is no {kind}. {suggest(typed, known)}")

    order = [find(x, "--order", [*methods, *games], "method or game") for x in options.order or ()]
    for label in (x for x in order if order.count(x) > 1):
        raise InputError(f"--order names {label} twice. Give each once.")
    reference = options.reference
    if reference is not None:
        reference = find(reference, "--reference", methods, "method of this report")
    if reference is not None and reference not in families:
        reference, *others = (label for label in families if families[label] == reference)
        if others:
            raise InputError(
                f"--reference must be one of its settings: {some([reference, *others])}. "
                "In a study, tune-seeds makes them one label."
            )
    x_label, y_label = (x and printable(x) for x in (options.x_label, options.y_label))
    return Layout(names, order, reference, x_label, y_label)


def _read_names(
    pairs: Iterable[str], methods: Sequence[str], games: Collection[str]
) -> dict[str, str]:
    """Either side of LABEL=NAME may have `=` in it, so the longest label that fits counts."""
    known, names = [*methods, *games], {}
    for pair in map(printable, pairs):
        ends = [end for end, character in enumerate(pair) if character == "="]
        fits = [(end, pair[:end].strip()) for end in ends]
        fits = [(end, x if x in known else find_spelling(x, known) or "") for end, x in fits]
        end, label = max((fit for fit in fits if fit[1]), default=(0, ""))
        if not label:
            typed = pair.rpartition("=")[0]
            raise InputError(
                f"--labels names {typed!r}, which is no method or game. {suggest(typed, known)}"
            )
        if label in names or not (name := pair[end + 1 :].strip()):
            raise InputError(f"--labels must give {label} one name, which is not empty.")
        names[label] = name
    for kind in (methods, games):
        for name, alike in grouped(kind, lambda x: names.get(x, x)).items():
            if len(alike) > 1:
                raise InputError(f"--labels would call {some(alike)} alike: {name}. Change one.")
    return names
