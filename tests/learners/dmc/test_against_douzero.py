"""The network, its step and its files beside DouZero's own, in PyTorch."""

import random
import threading
from argparse import Namespace

import jax
import numpy as np
import pytest

from jaxmarl_envs import doudizhu as ddz
from jaxmarl_port import (
    SHIPPED_POLICY,
    DmcConfig,
    Split,
    export_douzero,
    import_douzero,
    load_policy,
)
from jaxmarl_port.doudizhu.conversion import from_state_dict, to_state_dict
from jaxmarl_port.learners.dmc.selfplay import Frames
from tests.envs.doudizhu import oracle

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")
dmc = pytest.importorskip("douzero.dmc.dmc")
deep_agent = pytest.importorskip("douzero.evaluation.deep_agent")
FLAGS = pytest.importorskip("douzero.dmc").parser.parse_args(["--training_device", "cpu"])


@pytest.fixture(scope="module")
def turns():
    """The seat, hand, history and DouZero's observation at each turn of some random games."""
    rng, seen = random.Random(0), []
    for hands in oracle.random_deals(3, seed=0):
        game, history = oracle.DouZeroGame(hands), []
        while not game.engine.game_over:
            infoset = game.infoset
            observation = oracle.douzero_env.get_obs(infoset)
            hand = oracle.to_text(infoset.player_hand_cards)
            seen.append((len(history) % 3, hand, tuple(history), observation))
            legal = filter(oracle.is_rlcard_move, map(oracle.to_text, infoset.legal_actions))
            history.append(rng.choice(sorted(legal)))
            game.play(history[-1])
    return seen


def their_model():
    torch.manual_seed(0)
    model = dmc.Model(device="cpu")
    for network in model.get_models().values():
        for weights in network.parameters():
            weights.data *= 2.5  # as initialised, all values agree within 1e-3 whatever the input
    return model


def largest_difference(policy, networks, turns):
    differences, values = [], []
    for seat, hand, history, observation in turns:
        inputs = (torch.from_numpy(observation[name]) for name in ("z_batch", "x_batch"))
        with torch.no_grad():
            theirs = networks[seat](*inputs, return_value=True)["values"].ravel().tolist()
        by_move = dict(zip(map(oracle.to_text, observation["legal_actions"]), theirs, strict=True))
        differences += [abs(value - by_move[move]) for move, value in policy.advise(hand, history)]
        values += theirs
    assert np.ptp(values) > 0.5
    return max(differences)


def loaded_by_douzero(paths):
    return [deep_agent.DeepAgent(path.stem, path).model for path in paths]


def test_their_checkpoints_give_the_same_values_here_and_return_unchanged(tmp_path, turns):
    networks = list(map(their_model().get_model, ddz.SEATS))
    for name, network in zip(ddz.SEATS, networks, strict=True):
        torch.save(network.state_dict(), tmp_path / f"{name}.ckpt")
    run = import_douzero(tmp_path, tmp_path / "run")
    assert largest_difference(load_policy(run), networks, turns) < 1e-4

    returned = loaded_by_douzero(export_douzero(run, tmp_path / "back"))
    for before, after in zip(networks, returned, strict=True):
        torch.testing.assert_close(after.state_dict(), before.state_dict(), rtol=0, atol=0)


def test_our_small_network_gives_the_same_values_there(tmp_path, turns):
    networks = loaded_by_douzero(export_douzero(SHIPPED_POLICY, tmp_path))
    assert largest_difference(load_policy(SHIPPED_POLICY), networks, turns) < 1e-4


def test_model_tar_with_its_optimisers(tmp_path):
    model = their_model()
    optimizers = dmc.create_optimizers(FLAGS, model)
    for name, optimizer in optimizers.items():
        sum(weights.sum() for weights in model.parameters(name)).backward()
        optimizer.step()
    saved = {
        "model_state_dict": {name: model.get_model(name).state_dict() for name in ddz.SEATS},
        "optimizer_state_dict": {name: each.state_dict() for name, each in optimizers.items()},
        "stats": {"loss_landlord": 0.5},
        "flags": vars(FLAGS),
        "frames": 3200,
    }
    torch.save(saved, tmp_path / "model.tar")
    params = load_policy(import_douzero(tmp_path, tmp_path / "run")).params
    for name in ddz.SEATS:
        np.testing.assert_array_equal(
            params[name]["output"]["kernel"].T, saved["model_state_dict"][name]["dense6.weight"]
        )


def test_the_paper_preset_has_their_settings_and_initial_weights():
    config = DmcConfig(preset="paper")
    assert config.tables * config.rounds == FLAGS.batch_size * FLAGS.unroll_length
    assert (config.epsilon, config.objective) == (FLAGS.exp_epsilon, FLAGS.objective)
    params, model = jax.jit(config.agent.init)(jax.random.key(0)), dmc.Model(device="cpu")
    for seat, name in enumerate(ddz.SEATS):
        ours = to_state_dict(params[name], seat)
        for tensor, theirs in model.get_model(name).state_dict().items():
            if theirs.numel() > 1:
                assert abs(ours[tensor]).max() == pytest.approx(abs(theirs.numpy()).max(), 0.03)


@pytest.mark.parametrize(
    "rmsprop",
    [None, {"alpha": 0.9, "epsilon": 1e-3, "momentum": 0.5}],
)
def test_two_steps_equal_theirs_with_and_without_clipping(turns, rmsprop):
    flags = Namespace(**vars(FLAGS) | (rmsprop or {}))
    options = {"rmsprop_decay": flags.alpha, "rmsprop_epsilon": flags.epsilon} if rmsprop else {}
    options |= {"rmsprop_momentum": flags.momentum or None}
    seat, name, model = 1, "landlord_down", their_model()
    own = [turn for turn in turns if turn[0] == seat][:32]
    observations = [observation for *_, observation in own]
    positions = [jax.device_get(ddz.parse_position(hand, history)) for _, hand, history, _ in own]
    positions = jax.tree.map(lambda *x: np.stack(x), *positions)
    moves = np.array([ddz.parse_move(oracle.to_text(o["legal_actions"][0])) for o in observations])
    batch = {
        "obs_x_no_action": np.stack([o["x_no_action"] for o in observations]),
        "obs_action": np.stack([o["x_batch"][0, -54:] for o in observations]).astype(np.int8),
        "obs_z": np.stack([o["z"] for o in observations]),
        "episode_return": np.zeros(32, np.float32),
        "done": np.ones(32, bool),
    }

    def their_weights():
        tensors = model.get_model(name).state_dict()
        return from_state_dict({key: tensor.numpy().copy() for key, tensor in tensors.items()})

    learner = DmcConfig(preset="paper", **options).make_learner(Split())

    @jax.jit
    def step(weights, optimizer, frames):
        (loss, _), gradient = learner.sum_over_frames(weights, frames, seat)
        return learner.step(weights, optimizer, (loss, gradient), frames.valid)

    weights = first = their_weights()
    optimizer, theirs = learner.optimizer.init(weights), dmc.create_optimizers(flags, model)[name]
    for stake, clipped in ((0.25, False), (64.0, True)):
        target = np.float32(stake) * np.where(np.arange(32) % 4, 1, -1).astype(np.float32)
        tensors = {key: torch.tensor(x[None]) for key, x in (batch | {"target": target}).items()}
        stats = dmc.learn(name, {}, model.get_model(name), tensors, theirs, FLAGS, threading.Lock())
        norm = torch.cat([each.grad.ravel() for each in model.parameters(name)]).norm()
        assert (norm > 39.9) == clipped
        frames = Frames(positions, moves, target[:, None], np.ones(32, bool))
        weights, optimizer, loss, our_norm = step(weights, optimizer, frames)
        assert our_norm > 40 if clipped else our_norm == pytest.approx(float(norm), rel=1e-3)
        assert loss == pytest.approx(stats[f"loss_{name}"], rel=1e-4)

    for start, ours, expected in zip(
        *map(jax.tree.leaves, (first, weights, their_weights())), strict=True
    ):
        assert np.linalg.norm(ours - expected) < 1e-3 * np.linalg.norm(expected - start)
