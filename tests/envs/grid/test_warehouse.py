import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jumanji.environments.routing.robot_warehouse import RobotWarehouse
from jumanji.environments.routing.robot_warehouse.generator import RandomGenerator

from jaxmarl_envs import InputError, check_env, make
from jaxmarl_envs.grid import picture
from jaxmarl_envs.grid.warehouse import (
    FORWARD,
    LEFT,
    LEFTWARDS,
    NOWHERE,
    RIGHT,
    RIGHTWARDS,
    STRIDE,
    TOGGLE,
    WAIT,
    WarehouseState,
)
from tests.envs.grid.oracle import assert_start_alike, play_both

# From Mava's files of scenarios: rows and columns of racks, robots and requests.
TASKS = {
    "tiny-2ag": (1, 3, 2, 2),
    "tiny-2ag-hard": (1, 3, 2, 1),
    "tiny-4ag": (1, 3, 4, 4),
    "tiny-4ag-easy": (1, 3, 4, 8),
    "small-4ag": (2, 3, 4, 4),
    "medium-6ag": (2, 5, 6, 6),
    "large-8ag-hard": (3, 5, 8, 4),
    "xlarge-4ag": (4, 5, 4, 4),
}


def cell(position):
    return STRIDE * position[0] + position[1]


class Pair:
    def __init__(self, task):
        rows, columns, robots, requests = TASKS[task]
        self.ours = make(f"rware/{task}")
        self.theirs = RobotWarehouse(RandomGenerator(rows, columns, 8, robots, 1, requests))
        self.racks = cell(np.nonzero(~np.asarray(self.theirs.highways)))

    def copy(self, other):
        robots, order = other.agents, jnp.argsort(-other.shelves.is_requested)
        loaded, shelves = robots.is_carrying == 1, cell(other.shelves.position)[order]
        fields = cell(robots.position), robots.direction, loaded, jnp.zeros_like(loaded), shelves
        return self.ours.show(WarehouseState(*fields, other.step_count), 0.0)

    def step_like(self, other, timestep, state, action, key):
        """With the first key that has Jumanji's luck. A new request may stand on the other goal."""
        queue = other.request_queue
        places = tuple(x[queue] for x in other.shelves.position)
        wanted = jnp.where(other.grid[0][places] == queue + 1, cell(places), NOWHERE).sort()

        def attempt(last):
            return last[0] + 1, self.ours.step(state, action, jax.random.fold_in(key, last[0]))

        def has_failed(last):
            tries, (after, step) = last
            differs = (after.shelves[: len(queue)].sort() != wanted).any()
            return (differs | (step.reward[0] != timestep.reward)) & (
                tries < 15 * len(self.racks) ** 2
            )

        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(self.ours.step, state, action, key))
        return jax.lax.while_loop(has_failed, attempt, (0, blank))[1]

    def script(self, state, step):
        """Each robot fetches a request, delivers it, and takes the shelf to an empty rack."""
        game, here, numbers = self.ours, state.robots, np.arange(self.ours.n_agents)
        requests = state.shelves[: game.n_requests]
        is_empty = ~(self.racks[:, None] == state.shelves).any(axis=1)
        is_empty |= self.racks == here[:, None]
        empty = jnp.asarray(self.racks)[is_empty.argmax(axis=1)]
        goal = np.array(game.goals)[numbers % 2]
        has_request = (here[:, None] == requests).any(axis=1)
        target = jnp.where(has_request, goal, empty)
        target = jnp.where(state.is_loaded, target, requests[numbers % len(requests)])
        (row, column), (to_row, to_column) = divmod(here, STRIDE), divmod(target, STRIDE)

        def aisle(column):
            return (column + 1) // 3 * 3

        is_crossing = (row % 9 == 0) | (row == game.height - 1)
        is_near = aisle(column) == aisle(to_column)
        via_column = jnp.where(is_crossing, aisle(to_column), aisle(column))
        via_column = jnp.where(is_near & (row == to_row), to_column, via_column)
        via_row = jnp.where(is_near, to_row, game.height - 1)
        facing = jnp.where(via_column > column, 1, 3)
        facing = jnp.where(via_column == column, jnp.where(via_row > row, 2, 0), facing)
        action = jnp.array([FORWARD, RIGHT, RIGHT, LEFT])[(facing - state.facing) % 4]
        # At first they give way, so that episodes last.
        ahead = game._ahead(state)
        may_hit = (ahead[:, None] == here) | (ahead[:, None] == ahead) & np.tri(
            len(here), k=-1, dtype=bool
        )
        gives_way = may_hit.any(axis=1) & (action == FORWARD) & (state.time < 400)
        return jnp.where(here == target, TOGGLE, jnp.where(gives_way, RIGHT, action))

    def events(self, state, step, action, after, shown):
        has_collided, is_dropped = after.is_hit.any(), state.is_loaded & ~after.is_loaded
        return {
            "delivery": shown.reward[0] > 0,
            "collision": has_collided,
            "tailgating": has_collided
            & ((after.robots[:, None] == after.robots).sum(1) == 1).all(),
            "lost shelf": after.shelves == NOWHERE,
            "dropped by waiting": is_dropped & (action == WAIT),
            "dropped by a masked move": is_dropped & (action == FORWARD),
            "time limit": after.time == 500,
        }


@pytest.mark.optimised
@pytest.mark.parametrize(
    "task",
    [
        pytest.param("tiny-2ag", marks=pytest.mark.slow),
        "tiny-4ag-easy",
        pytest.param("medium-6ag", marks=pytest.mark.slow),
        *(
            pytest.param(task, marks=pytest.mark.learning)
            for task in ("tiny-2ag-hard", "tiny-4ag", "small-4ag", "large-8ag-hard", "xlarge-4ag")
        ),
    ],
)
def test_a_thousand_episodes_equal_jumanjis(task):
    differences, events = play_both(Pair(task), 1000)
    print(events)
    assert not differences
    assert events["delivery"] > 100
    assert events.keys() >= {"collision", "tailgating", "time limit", "dropped by waiting"}
    assert "dropped by a masked move" in events
    assert "lost shelf" in events or task == "tiny-2ag-hard"


@pytest.mark.slow
@pytest.mark.optimised
def test_starts_are_spread_as_jumanjis():
    def features(state):
        robots, requests = state.robots, state.shelves[:4].sort()
        return {
            "robots": robots,
            "facing": 4 * state.facing + jnp.roll(state.facing, 1),
            "gaps": jnp.minimum(abs(robots - jnp.roll(robots, 1)), 40),
            "requests": (state.shelves[:4, None] == pair.racks).any(axis=0),
            "gaps of requests": jnp.minimum(jnp.diff(requests), 40),
            "shelves": state.shelves.sort(),
        }

    pair = Pair("small-4ag")
    assert_start_alike(pair, features)


@pytest.mark.parametrize("task", TASKS)
def test_each_of_mavas_tasks_has_its_floor(task):
    pair = Pair(task)
    assert (pair.ours.n_agents, pair.ours.n_requests) == TASKS[task][2:]
    assert (pair.ours.height, pair.ours.width) == pair.theirs.grid_size
    assert pair.ours.goals == cell(np.asarray(pair.theirs.goals).T[::-1]).tolist()
    assert sorted(pair.ours._home(np.arange(pair.ours.n_shelves))) == pair.racks.tolist()


def two_robots(game, robots, facing, shelves=()):
    """Those that stand on `shelves`, which replace the first in the list, are loaded."""
    state, robots = jax.jit(game.reset)(jax.random.key(0))[0], jnp.array(robots)
    shelves = state.shelves.at[: len(shelves)].set(jnp.array(shelves, int))
    loaded = jnp.isin(robots, shelves)
    state = state._replace(robots=robots, facing=jnp.array(facing), shelves=shelves)
    return game.show(state._replace(is_loaded=loaded), 0.0)[0]


def test_only_the_earlier_robot_collides_by_following():
    game = make("rware/tiny-2ag")
    step = jax.jit(game.step)
    for facing, collides in ((RIGHTWARDS, True), (LEFTWARDS, False)):
        state = two_robots(game, [4, 5], [facing] * 2)
        state, shown = step(state, jnp.full(2, FORWARD), jax.random.key(0))
        assert shown.terminated == collides == game.scores(state)["collision_rate"]


def test_a_new_request_is_any_spare_shelf_alike():
    game = make("rware/tiny-2ag")
    goal = game.goals[0]
    state = two_robots(game, [goal - 1, 0], [RIGHTWARDS] * 2, shelves=[goal - 1])
    keys, action = jax.random.split(jax.random.key(0), 30_000), jnp.array([FORWARD, WAIT])
    after, shown = jax.jit(jax.vmap(lambda key: game.step(state, action, key)))(keys)
    assert (shown.reward == 1).all()
    assert (after.shelves[:, 1] == state.shelves[1]).all()
    requested, counts = np.unique(after.shelves[:, 0], return_counts=True)
    assert requested.tolist() == sorted(state.shelves[2:].tolist())
    assert abs(counts - 1000).max() < 130


@pytest.mark.parametrize(("task", "one_hot"), [("tiny-1ag", False), ("small-4ag-hard", True)])
def test_it_keeps_the_rules_of_a_game(task, one_hot):
    check_env(make(f"rware/{task}", max_steps=60, one_hot=one_hot))


def test_one_hot_places_say_the_same_as_numbers():
    keys = jax.random.split(jax.random.key(0), 200)
    plain, one_hot = (
        jax.jit(jax.vmap(make("rware/small-4ag", one_hot=x).reset))(keys)[1].obs
        for x in (False, True)
    )
    rows, columns = np.eye(20)[plain[..., 0]], np.eye(10)[plain[..., 1]]
    np.testing.assert_array_equal(one_hot, np.concatenate([rows, columns, plain[..., 2:]], axis=-1))


def test_a_frame_shows_robots_requests_and_goals():
    game = make("rware/tiny-2ag")
    frame = game.render(two_robots(game, [3, 6], [0, 1], shelves=[6]))
    assert (frame.shape, frame.dtype) == ((11 * 32, 10 * 32, 3), np.uint8)
    centres = frame[16::32, 16::32]
    assert tuple(centres[0, 3]) == picture.AGENT
    assert tuple(centres[0, 6]) == picture.LOADED
    assert (centres[-1, 4:6] == picture.GOAL).all()
    assert [(centres == x).all(axis=-1).sum() for x in (picture.WANTED, picture.SHELF)] == [1, 30]


def test_a_name_may_have_any_letter_case():
    assert make("RWARE/Tiny-2AG-Hard").scenario == "tiny-2ag-hard"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tiny", {}, "Write rware/<size>-<robots>ag"),
        ("tiny-2ag-v2", {}, "no warehouse 'tiny-2ag-v2'"),
        ("tiny-0ag", {}, "no warehouse"),
        ("smal-2ag", {}, "Did you mean small"),
        ("large-33ag", {}, "robots must be at most 32"),
        ("tiny-1ag-hard", {}, "0 requests.*more robots"),
        ("tiny-16ag-easy", {}, "32 requests.*1 to 31.*fewer robots"),
        ("tiny-2ag", {"n_agents": 3}, "no option n_agents"),
        ("tiny-2ag", {"one_hot": "yes"}, "one_hot must be true or false"),
        ("tiny-2ag", {"max_steps": 0}, "max_steps must be a whole number"),
    ],
)
def test_mistakes_are_explained(name, options, message):
    with pytest.raises(InputError, match=message):
        make(f"rware/{name}", **options)
