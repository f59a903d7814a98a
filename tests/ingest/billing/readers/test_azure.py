from datetime import date

import pytest

from tests.support.bills import as_csv, meaning, read_lines


@pytest.mark.parametrize(
    ("category", "meter", "unit", "expected"),
    [
        ("Foundry Models", "gpt-4o-mini-0718-Inp-glbl Tokens", "1K", ("tokens", "gpt-4o-mini", "input", "", 2000)),
        ("Foundry Models", "gpt 4o 1120 cached Inp glbl", "1K", ("tokens", "gpt-4o", "cache_read", "", 2000)),
        (
            "Foundry Models",
            "GPT 5 Mini cchd Inpt Glbl 1M Tokens",
            "1M",
            ("tokens", "gpt-5-mini", "cache_read", "", 2e6),
        ),
        ("Foundry Models", "5.4 opt Gl 1M Tokens", "1M", ("tokens", "gpt-5-4", "output", "", 2e6)),
        ("Foundry Models", "5 pp inp Dz 1M Tokens", "1M", ("tokens", "gpt-5", "input", "priority", 2e6)),
        (
            "Foundry Models",
            "5.6 terra ShortCo Cd Wr Std Gl 1M Tokens",
            "1M",
            ("tokens", "gpt-5-6-terra", "write_30m", "", 2e6),
        ),
        (
            "Foundry Models",
            "text-embedding-3-small-glbl Tokens",
            "1K",
            ("tokens", "text-embedding-3-small", "input", "", 2000),
        ),
        ("Foundry Models", "Provisioned Managed Global Unit", "1/Hour", ("fee", "", "", "", None)),
        ("Microsoft Defender for AI Services", "Standard Tokens", "1K", None),
    ],
)
def test_abbreviated_meters_are_understood(category, meter, unit, expected):
    row = {"date": "12/02/2026", "billingPeriodEndDate": "12/31/2026", "costInBillingCurrency": "1", "quantity": "2"}
    (line,) = read_lines(as_csv(row | {"meterCategory": category, "meterName": meter, "unitOfMeasure": unit}))
    assert (meaning(line), line.starts.date()) == (expected, date(2026, 12, 2))
