"""The routes through a junction. A cell is (row, column), from the top left."""

import numpy as np

Route = list[tuple[int, int]]


class Roads:
    """Tables of the routes that start at each entry, which all have equally many."""

    def __init__(self, scenario: str, side: int, by_entry: list[list[Route]]) -> None:
        self.scenario = scenario
        self.side, self.n_entries, self.routes_per_entry = side, len(by_entry), len(by_entry[0])
        self.routes = [route for routes in by_entry for route in routes]
        cells = sorted({cell for route in self.routes for cell in route})
        self.cells = np.array(cells)  # [cells, 2] those of the road, which this order numbers
        self.lengths = np.array([len(route) for route in self.routes], np.int32)  # [routes]
        self.cell_at = np.zeros((len(self.routes), self.lengths.max()), np.int32)  # [route, place]
        for row, route in zip(self.cell_at, self.routes, strict=True):
            row[: len(route)] = [cells.index(cell) for cell in route]

    def surroundings(self, vision: int) -> np.ndarray:
        """[cells, (2 vision + 1)^2] the cells around each, row by row. Off the road it is -1."""
        grid = np.full((self.side, self.side), -1, np.int32)
        grid[tuple(self.cells.T)] = np.arange(len(self.cells))
        padded = np.pad(grid, vision, constant_values=-1)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * vision + 1,) * 2)
        return windows[tuple(self.cells.T)].reshape(len(self.cells), -1)


def one_way(side: int) -> Roads:
    """One road down and one to the right, with no turns."""
    down = [(row, side // 2) for row in range(side)]
    return Roads("easy", side, [[down], [[(column, row) for row, column in down]]])


def two_way(side: int) -> Roads:
    """Cars keep to the right, and go straight, right or left from each of four entries."""
    near, far = side // 2 - 1, side // 2
    straight = [(row, near) for row in range(side)]
    right = straight[:near] + [(near, column) for column in range(near, -1, -1)]
    left = straight[:far] + [(far, column) for column in range(near, side)]
    by_entry = [[straight, right, left]]
    for _ in range(3):  # a quarter turn of the last entry's
        by_entry.append([[(col, side - 1 - row) for row, col in route] for route in by_entry[-1]])
    return Roads("medium", side, by_entry)
