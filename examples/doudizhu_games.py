"""DouDizhu as functions: legal moves, a thousand games, an auction, and a policy's advice."""

import jax

import jaxmarl_port
from jaxmarl_envs import doudizhu as ddz

print(ddz.list_legal_moves("3334455BR", to_beat="44"))  # ["", "55", "BR"]; "" is a pass

keys = jax.random.split(jax.random.key(0), 2000)
deals = jax.vmap(ddz.deal)(keys[:1000])
players = [ddz.rule_player, ddz.random_player, ddz.random_player]
ends = ddz.play_games(players, deals, keys[1000:])
print(ends.landlord_won.mean(), ddz.score(ends, "adp")[:, 0].mean())

key = jax.random.key(0)
auction = ddz.open_auction(ddz.deal(key), jax.random.fold_in(key, 1), "points")
for bid in (ddz.Bid.ONE, ddz.Bid.THREE):
    auction = ddz.place_bid(auction, bid)
game = ddz.start_play(auction)  # the second player is the landlord

policy = jaxmarl_port.load_policy(jaxmarl_port.STRONG_POLICY)  # or a run's folder
best, *others = policy.advise("33556789TJQKA22BR", ["44", ""])
print(best.move, best.value, best.win_chance)
print(policy.advise("33556789TJQKA22BR", bidding="points", bids=["1"])[0])
print(policy.playing_for("adp").with_search().advise("33556789TJQKA22BR", "44 pass")[0])
