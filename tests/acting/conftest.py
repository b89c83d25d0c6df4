import pytest

from jaxmarl_envs import registry
from tests.acting.games import Bids


@pytest.fixture(scope="module", autouse=True)
def _bids():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(registry._FACTORIES, "bids", Bids)
        yield
