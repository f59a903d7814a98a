import random
from decimal import ROUND_HALF_UP, Decimal

import pytest

from dashboard.finance.cents import to_cents


@pytest.mark.parametrize(("currency", "cent"), [("USD", Decimal("0.01")), ("JPY", Decimal(1))])
def test_rounded_shares_add_up_and_none_is_more_than_a_cent_off(currency, cent):
    chance = random.Random(1)
    for _ in range(300):
        shares = {key: Decimal(chance.randint(-(10**6), 10**7)) / 7_000 for key in range(chance.randint(1, 9))}
        total = sum(shares.values())
        rounded = to_cents(shares, total, currency)
        assert sum(rounded.values()) == total.quantize(cent, ROUND_HALF_UP)
        assert all(abs(rounded[key] - share) < cent and rounded[key] % cent == 0 for key, share in shares.items())
