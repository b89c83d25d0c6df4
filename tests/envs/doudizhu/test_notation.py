import random

import jax
import numpy as np
import pytest

from jaxmarl_envs import InputError
from jaxmarl_envs import doudizhu as ddz

HANDS = ("33334444555566667777", "88889999TTTTJJJJQ", "QQQKKKKAAAA2222BR")
LINE = " ".join(HANDS)
DEAL = np.stack([ddz.parse_cards(hand) for hand in HANDS])


def test_legal_moves_as_text():
    assert sorted(ddz.list_legal_moves("3334455BR", to_beat="44")) == ["", "55", "BR"]
    assert ddz.list_legal_moves("2222", to_beat="BR") == [""]
    assert ddz.list_legal_moves("33", to_beat="pass") == ["3", "33"]


@pytest.mark.parametrize(
    "typed", ["TTJB", "b j 10 t", "10,10, j,B", "1010jb", " T\tT\nJB ", "\uff11\uff10\uff0cTJB"]
)
def test_cards_as_people_type_them(typed):
    assert ddz.format_cards(ddz.parse_cards(typed)) == "TTJB"


@pytest.mark.parametrize(
    ("typed", "cards"),
    [
        *[(black, "B") for black in ("X", "x", "\uff58", "小王")],
        *[(red, "R") for red in ("D", "d", "大王")],
        *[(rocket, "BR") for rocket in ("DX", "xd", "大王 小王", "小王、大王", "王炸", "大小王")],
        ("3大王33", "333R"),
        *[(word, "") for word in ("不出", " 不要\u3000", "过", "要不起", "P", "\uff30\uff41ss")],
    ],
)
def test_moves_as_douzeros_users_type_them(typed, cards):
    assert ddz.format_move(ddz.parse_move(typed)) == cards


def test_every_move_has_one_spelling():
    assert all(ddz.parse_move(ddz.format_move(move)) == move for move in range(ddz.N_MOVES))
    with pytest.raises(InputError, match="no move -1"):
        ddz.format_move(-1)


@pytest.mark.parametrize(
    "cards", ["34445555", "33334444", "666777BR", "3333BR", "JQKA2", "3456", "AAA222", "3344"]
)
def test_near_misses_are_not_moves(cards):
    with pytest.raises(InputError, match=f"{cards} is not a move"):
        ddz.parse_move(cards)


@pytest.mark.parametrize(
    ("hand", "to_beat", "message"),
    [
        ("34z", "", "'z' in '34z' is not a card"),
        ("3王", "", "'王' in '3王' is not a card"),
        ("3 不出", "", "'不' in"),
        ("X小王", "", "card B occurs 2 times"),
        ("1 0", "", "'1' in"),
        ("33333", "", "card 3 occurs 5 times"),
        ("3" * 256, "", "card 3 occurs 256 times"),
        ("BB", "", "card B occurs 2 times"),
        ("444", "44", "card 4 occurs 5 times in the hand and the move to beat"),
        ("", "", "1 to 20 cards"),
        (HANDS[0] + "8", "", "has 21"),
        ([3, 4], "", "as text"),
    ],
)
def test_impossible_hands_name_the_card(hand, to_beat, message):
    with pytest.raises(InputError, match=message):
        ddz.list_legal_moves(hand, to_beat)


def test_the_device_answers_a_move_that_only_douzero_allows():
    position = ddz.parse_position("34 888999 TTJJ KKK AA", ["666777XD"])
    assert jax.jit(ddz.is_legal)(position, ddz.parse_move("34888999"))
    on_the_host = ddz.list_legal_moves(ddz.format_cards(position.hand), "666777XD")
    assert jax.jit(ddz.legal_moves)(position).count == len(on_the_host) > 1


def test_a_typed_position_equals_the_played_one():
    rng, step = random.Random(0), jax.jit(ddz.step)
    for _ in range(3):
        state, history = ddz.start(DEAL), []
        while not state.finished:
            position = state.position
            hand = ddz.format_cards(position.hand)
            for typed, played in zip(ddz.parse_position(hand, history), position, strict=True):
                np.testing.assert_array_equal(typed, played, strict=True)
            history += [rng.choice(ddz.list_legal_moves(hand, ddz.format_move(position.to_beat)))]
            state = step(state, ddz.parse_legal_move(position, history[-1]))
        with pytest.raises(InputError, match="game is over"):
            ddz.parse_legal_move(state.position, "")


@pytest.mark.parametrize(
    ("hand", "history", "message"),
    [
        (HANDS[1], [""], "Move 1 .* leader cannot pass"),
        (HANDS[1], ["3", "", "", "pass"], "Move 4 .* leader cannot pass"),
        (HANDS[2], ["55", "44"], "Move 2 .* 44 does not beat 55"),
        (HANDS[2], ["666777BR", "33344455"], "Move 2 .* does not beat 666777BR"),
        (HANDS[2], ["66677734", "888999TTT"], "Move 2 .* does not beat 34666777"),
        (HANDS[2], ["B", "R", "BR"], "Move 3 .* card B occurs 2 times"),
        (HANDS[1], ["8"], "card 8 occurs 5 times in the hand and the history"),
        (HANDS[0], ["A"], "turn of landlord_down, who holds 17 cards"),
        ("A", ["33445566778899TTJJQQ"], "Move 1 .* cannot go on"),
        (HANDS[1], "33", "must list the moves"),
        (HANDS[1], None, "must list the moves"),
    ],
)
def test_impossible_positions_are_explained(hand, history, message):
    with pytest.raises(InputError, match=message):
        ddz.parse_position(hand, history)


@pytest.mark.parametrize(
    ("typed", "message"),
    [("kk", "2 of the card K, but .* has none"), ("qq", "has 1"), ("8", "Play a higher pair")],
)
def test_illegal_moves_are_explained(typed, message):
    with pytest.raises(InputError, match=message):
        ddz.parse_legal_move(ddz.parse_position(HANDS[1], ["33"]), typed)


@pytest.mark.parametrize(
    "data",
    [
        f"{LINE}\n{LINE}".encode(),
        f"\r\n{LINE} \r\n\r\n# a note\r\n{LINE.lower()}  # another\r\n".encode("utf-8-sig"),
        f"{LINE}\r\n{LINE}\r\n".encode("utf-16"),
        ',{},{},{},\n,,,,\n"{}";"{}";"{}"'.format(*HANDS, *map(",".join, HANDS)).encode(),
        f"{LINE.replace('BR', 'DX')}\n{LINE.replace('BR', '王炸')} \uff03 备注".encode(),
        "\n".join(between.join(HANDS) for between in "\uff5c\uff0c").encode(),
        f"{','.join(HANDS)}\r{', '.join(HANDS)}\r".encode(),
        "\n".join(between.join(map(" ".join, HANDS)) for between in (" | ", "\t")).encode(),
        "sep=,\r\nlandlord,landlord_down,landlord_up\r\n{0}\r\n{0}".format(
            ",".join(HANDS)
        ).encode(),
        f"Deals of 2024-03-05\n\nHand 1 | Hand 2 | Hand 3\n{LINE}\n{LINE}".encode(),
        "Landlord;Up;Down\n{0};{2};{1}\n地主 下家 上家\n{0} {1} {2}".format(*HANDS).encode(),
        ",three_landlord_cards,landlord_up,landlord,landlord_down\n"
        '0,333,{2},{0},{1}\n1,"3,3,3",{2},{0},{1}'.format(*HANDS).encode(),
    ],
)
def test_deal_files_as_people_save_them(tmp_path, data):
    (tmp_path / "deals.txt").write_bytes(data)
    np.testing.assert_array_equal(ddz.read_deals(tmp_path / "deals.txt"), [DEAL, DEAL])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"{LINE}\n\n{LINE[:-1]}".encode(), "line 3: The hand of landlord_up has 16 cards"),
        (LINE.replace("R", "3").encode(), "line 1: The card 3 occurs 5 times"),
        (LINE.replace("R", "z").encode(), "line 1: 'z'"),
        (f"{LINE.replace('R', 'z')}\n{LINE}".encode(), "line 1: 'z'"),
        (f"sep=,\n{LINE}\nto be dealt\n{LINE}".encode(), "line 3: 'o'"),
        (b"id,landlord,down,up\n1,%b" % HANDS[0].encode(), "line 2: .* landlord_down has 0 cards"),
        (b"landlord,landlord_down,landlord_up\n", "holds no deals"),
        (HANDS[0].encode(), "line 1: A deal is three hands"),
        (b"\n# nothing\n", "holds no deals"),
        (b"\x80\x04\x95", "is not text"),
        (None, "Cannot read"),
    ],
)
def test_broken_deal_files_name_the_line(tmp_path, data, message):
    if data is not None:
        (tmp_path / "deals.txt").write_bytes(data)
    with pytest.raises(InputError, match=message):
        ddz.read_deals(tmp_path / "deals.txt")


@pytest.mark.parametrize(
    ("deals", "message"),
    [
        ({}, "list of dicts, not a dict"),
        ([], "holds no deals"),
        ([{"landlord": [3]}], "Deal 1: .* 'landlord_down'"),
        ([{"landlord": [15]}], "Deal 1: 15 in the hand of landlord is not a card"),
        ([{"landlord": np.array(3)}], "Deal 1: .* 'landlord'"),
        ([{seat: [] for seat in ddz.SEATS}], "Deal 1: The hand of landlord has 0 cards"),
    ],
)
def test_broken_douzero_deals_are_named(deals, message):
    with pytest.raises(InputError, match=message):
        ddz.deals_from_douzero(deals)
