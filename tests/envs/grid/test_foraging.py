import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jumanji.environments.routing.lbf import LevelBasedForaging
from jumanji.environments.routing.lbf.generator import RandomGenerator

from jaxmarl_envs import InputError, check_env, make
from jaxmarl_envs.grid import picture
from jaxmarl_envs.grid.foraging import DOWN, LEFT, LOAD, RIGHT, UP, ForagingState, Things
from tests.envs.grid.oracle import assert_start_alike, play_both

# From Mava's files of scenarios: the side, agents, food, sight, highest level, and whether coop.
TASKS = {
    "2s-8x8-2p-2f-coop": (8, 2, 2, 2, 2, True),
    "8x8-2p-2f-coop": (8, 2, 2, 8, 2, True),
    "2s-10x10-3p-3f": (10, 3, 3, 2, 2, False),
    "10x10-3p-3f": (10, 3, 3, 10, 2, False),
    "15x15-3p-5f": (15, 3, 5, 15, 2, False),
    "15x15-4p-3f": (15, 4, 3, 15, 2, False),
    "15x15-4p-5f": (15, 4, 5, 15, 2, False),
}


class Pair:
    def __init__(self, task):
        self.ours = make(f"lbf/{task}")
        self.theirs = LevelBasedForaging(RandomGenerator(*TASKS[task]))

    def copy(self, other):
        agents, food = (Things(*x.position.T, x.level) for x in (other.agents, other.food_items))
        state = ForagingState(agents, food, other.food_items.eaten, other.step_count)
        return state, self.ours.show(state, 0.0)

    def step_like(self, other, timestep, state, action, key):
        return self.ours.step(state, action, key)

    def script(self, state, step):
        """All walk to the food that is nearest to the team, and load it."""
        down = state.food.row[:, None] - state.agents.row
        right = state.food.column[:, None] - state.agents.column
        food = jnp.where(state.is_eaten, jnp.inf, (abs(down) + abs(right)).sum(axis=1)).argmin()
        down, right = down[food], right[food]
        vertical, sideways = jnp.where(down > 0, DOWN, UP), jnp.where(right > 0, RIGHT, LEFT)
        moves = jnp.stack([vertical, sideways])
        is_free = step.action_mask[jnp.arange(len(down)), moves]
        gaps = jnp.where(is_free, jnp.stack([abs(down), abs(right)]), -1)
        action = jnp.where(gaps[0] > gaps[1], vertical, sideways)
        return jnp.where(abs(down) + abs(right) == 1, LOAD, action)

    def events(self, state, step, action, after, shown):
        is_legal = step.action_mask[jnp.arange(len(action)), action]
        stays = (state.agents.row == after.agents.row) & (
            state.agents.column == after.agents.column
        )
        return {
            "cleared": shown.terminated,
            "time limit": shown.truncated,
            "masked": ~is_legal,
            "same cell chosen": is_legal & stays & (action >= UP) & (action <= RIGHT),
            "too weak": is_legal & (action == LOAD) & (shown.reward == 0),
        }


def marks_of(task):
    in_ci = {"2s-8x8-2p-2f-coop": (), "2s-10x10-3p-3f": pytest.mark.slow}
    return (in_ci | {"15x15-4p-5f": pytest.mark.slow}).get(task, pytest.mark.learning)


@pytest.mark.optimised
@pytest.mark.parametrize("task", [pytest.param(task, marks=marks_of(task)) for task in TASKS])
def test_a_thousand_episodes_equal_jumanjis(task):
    differences, events = play_both(Pair(task), 1000)
    print(events)
    assert not differences
    assert len(events) == 5
    assert min(events.values()) > 100


@pytest.mark.slow
@pytest.mark.optimised
@pytest.mark.parametrize("task", ["2s-8x8-2p-2f-coop", "15x15-4p-3f"])
def test_starts_are_spread_as_jumanjis(task):
    def features(state):
        agents, food = state.agents, state.food

        def gaps(first, second):
            gap = abs(first.row[:, None] - second.row) + abs(first.column[:, None] - second.column)
            return jnp.minimum(gap, 6)

        return {
            "agents": 16 * agents.row + agents.column,
            "food": 16 * food.row + food.column,
            "levels": 16 * agents.level.sum() + food.level,
            "agents' levels": 4 * agents.level + jnp.roll(agents.level, 1),
            "between agents": gaps(agents, agents),
            "between food": gaps(food, food),
            "to food": gaps(agents, food),
            "barred rows": agents.row[:, None] == jnp.concatenate(food[:2]),
        }

    assert_start_alike(Pair(task), features)


def beside_food():
    """Levels 1 and 2 stand beside a food of level 3. Another, of level 1, is far off."""
    agents = Things(*jnp.array([[1, 2], [2, 1], [1, 2]]))
    food = Things(*jnp.array([[2, 6], [2, 6], [3, 1]]))
    return ForagingState(agents, food, jnp.zeros(2, bool), jnp.int32(99))


def test_each_agent_gets_the_teams_share_of_the_food():
    step, key = jax.jit(make("lbf/8x8-2p-2f").step), jax.random.key(0)
    assert step(beside_food(), jnp.array([LOAD, LOAD]), key)[1].reward.tolist() == [0.75, 0.75]
    assert step(beside_food(), jnp.array([UP, LOAD]), key)[1].reward.tolist() == [0, 0]


def test_clearing_the_board_on_the_last_step_is_a_true_ending():
    state = beside_food()._replace(is_eaten=jnp.array([False, True]))
    _, step = jax.jit(make("lbf/8x8-2p-2f").step)(state, jnp.full(2, LOAD), jax.random.key(0))
    assert step.terminated
    assert not step.truncated


@pytest.mark.parametrize("task", ["5x5-1p-1f", "2s-10x10-4p-3f-coop"])
def test_it_keeps_the_rules_of_a_game(task):
    check_env(make(f"lbf/{task}"))


def test_a_frame_shows_agents_and_the_food_that_is_left():
    frame = make("lbf/8x8-2p-2f").render(beside_food()._replace(is_eaten=jnp.array([False, True])))
    assert (frame.shape, frame.dtype) == ((256, 256, 3), np.uint8)
    left_edges = frame[16::32, 6::32]
    assert np.argwhere((left_edges == picture.AGENT).all(axis=-1)).tolist() == [[1, 2], [2, 1]]
    assert np.argwhere((left_edges == picture.WANTED).all(axis=-1)).tolist() == [[2, 2]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("8x8", "Write lbf/<side>x<side>-<agents>p-<food>f"),
        ("8x9-2p-2f", "square board"),
        ("3s-8x8-2p-2f", "2s- before it"),
        ("8x8-2p-0f", "no foraging task"),
        ("4x4-2p-1f", "side must be a whole number of at least 5"),
        ("65x65-2p-1f", "side must be at most 64"),
        ("20x20-33p-1f", "agents must be at most 32"),
        ("8x8-2p-7f", "no room"),
        ("8x8-17p-3f", "no room"),
    ],
)
def test_mistakes_are_explained(name, message):
    with pytest.raises(InputError, match=message):
        make(f"lbf/{name}")
