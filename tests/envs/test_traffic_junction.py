from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_envs import InputError, check_env, make, traffic_junction


def play(env, braking):
    """An episode for each chance of braking: its states, steps and actions, [B, T, ...]."""

    def episode(chance, key):
        def advance(state, keys):
            brakes = jnp.int32(jax.random.uniform(keys[0], (env.n_agents,)) < chance)
            state, step = env.step(state, brakes, keys[1])
            return state, (state, step, brakes)

        keys = jax.random.split(key, (env.max_steps, 2))
        return jax.lax.scan(advance, env.reset(key)[0], keys)[1]

    keys = jax.random.split(jax.random.key(0), len(braking))
    return jax.device_get(jax.jit(jax.vmap(episode))(np.float32(braking), keys))


def at(tree, *index):
    return jax.tree.map(lambda x: x[index], tree)


@pytest.fixture(scope="module")
def medium():
    env = make("traffic_junction/medium", vision=1)
    return env, play(env, [0, 0.1, 0.3, 0.6])


def test_the_easy_roads_cross_in_the_middle():
    routes = make("traffic_junction/easy").roads.routes
    assert routes == [[(i, 3) for i in range(7)], [(3, i) for i in range(7)]]


def test_the_twelve_routes_keep_to_the_right():
    routes = make("traffic_junction/medium").roads.routes
    assert [len(route) for route in routes] == [14, 13, 15] * 4
    assert Counter(r[0] for r in routes) == dict.fromkeys([(0, 6), (13, 7), (7, 0), (6, 13)], 3)
    assert Counter(r[-1] for r in routes) == dict.fromkeys([(13, 6), (0, 7), (7, 13), (6, 0)], 3)
    lanes = {(1, 0): (1, 6), (-1, 0): (1, 7), (0, 1): (0, 7), (0, -1): (0, 6)}
    for route in routes:
        for cell, move in zip(route, np.diff(route, axis=0), strict=False):
            axis, lane = lanes[tuple(move)]
            assert cell[axis] == lane


def test_never_braking_succeeds_in_28_percent_and_always_braking_brings_no_car_through():
    env = make("traffic_junction/easy")
    states, steps, _ = play(env, [0] * 4000 + [1] * 100)
    scores = jax.device_get(env.scores(at(states, slice(None), -1)))
    assert scores["success_rate"][:4000].mean() == pytest.approx(0.28, abs=0.025)
    assert scores["arrivals"][4000:].max() == 0
    assert steps.alive[:, 0].sum(axis=-1).mean() == pytest.approx(2 * 0.3, abs=0.04)
    assert steps.truncated[:, -1].all()
    assert not steps.truncated[:, :-1].any()


def test_random_episodes_follow_the_rules_car_by_car(medium):
    env, episodes = medium
    routes, road, events = env.roads.routes, list(map(tuple, env.roads.cells)), Counter()
    for game in range(4):
        cars, arrivals, has_collided = {}, 0, False  # by slot: route, place, age and last action
        for time in range(40):
            state, step, brakes = at(episodes, game, time)
            moved = {
                i: (r, p + 1 - brakes[i], a + 1, brakes[i]) for i, (r, p, a, _) in cars.items()
            }
            cars = {i: car for i, car in moved.items() if car[1] < len(routes[car[0]])}
            arrivals += len(moved) - len(cars)
            new = {i: state.cars.route[i] for i in np.flatnonzero(step.alive) if i not in cars}
            assert len({routes[route][0] for route in new.values()}) == len(new)
            cars |= {i: (route, 0, 0, 0) for i, route in new.items()}
            assert sorted(cars) == list(np.flatnonzero(step.alive))

            count = Counter(routes[route][place] for route, place, *_ in cars.values())
            obs, reward = np.zeros_like(step.obs), np.zeros(10)
            for i, (route, place, age, last_action) in cars.items():
                row, column = cell = routes[route][place]
                around = [count[row + r, column + c] for r in (-1, 0, 1) for c in (-1, 0, 1)]
                obs[i] = [last_action, *np.eye(12)[route], *(c == cell for c in road), *around]
                reward[i] = -0.01 * age - 10 * (count[cell] > 1)
                has_collided |= count[cell] > 1
            np.testing.assert_array_equal(step.obs, obs)
            np.testing.assert_allclose(step.reward, reward, atol=1e-5)
            assert (state.arrivals, state.has_collided) == (arrivals, has_collided)
            events.update(full=len(cars) == 10, collided=has_collided, arrived=arrivals)
    assert min(events.values()) > 0
    assert set(episodes[0].cars.route.ravel()) == set(range(12))


def test_a_frame_shows_each_car_where_it_is(medium):
    env, (states, steps, _) = medium
    state, step = at((states, steps), 3, -1)
    frame, shown = env.render(state), set()
    assert (frame.shape, frame.dtype) == ((336, 336, 3), np.uint8)
    for i in np.flatnonzero(step.alive):
        row, column = env.roads.routes[state.cars.route[i]][state.cars.place[i]]
        colour = traffic_junction.BRAKING if state.cars.has_braked[i] else traffic_junction.MOVING
        colour = traffic_junction.COLLIDED if step.reward[i] <= -10 else colour
        assert tuple(frame[24 * row + 12, 24 * column + 12]) == colour
        shown.add(colour)
    assert len(shown) > 1


@pytest.mark.slow
def test_it_keeps_the_rules_of_every_game_though_it_starts_empty():
    check_env(make("traffic_junction/easy"))


@pytest.mark.parametrize(
    "options", [{"entry_chance": 0}, {"entry_chance": "high"}, {"vision": -1}, {"vision": 7}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        make("traffic_junction/easy", **options)
