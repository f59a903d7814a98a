"""The `probe` command."""

import os
from argparse import Namespace
from decimal import Decimal
from typing import Any

from cacheledger_client.probe import DEFAULT_TOKENS, MAX_CALLS, OUTPUT_TOKENS, PATHS, Probe
from cacheledger_client.server import Server

KEY_VARIABLES = ("CACHELEDGER_PROBE_KEY", "CACHELEDGER_PROBE_OTHER_KEY")
MAX_TOKENS = 100_000  # A slip of the finger should not be costly.


def add_commands(commands: Any) -> None:
    parser = commands.add_parser(
        "probe",
        help="test an endpoint's cache and its isolation of tenants",
        description=f"Makes at most {MAX_CALLS} paid calls, with two tenants' keys from {' and '.join(KEY_VARIABLES)}.",
    )
    parser.add_argument("endpoint", help="the base URL, as the provider's SDK takes it")
    parser.add_argument("--api", choices=PATHS, required=True, help="OpenAI's two, or Anthropic's")
    parser.add_argument("--model", required=True)
    parser.add_argument("--provider", help="whose prices apply (default: told from the endpoint)")
    parser.add_argument("--tokens", type=int, default=DEFAULT_TOKENS, help="prefix size (default: %(default)s)")
    parser.add_argument("--pause", type=float, default=2, help="seconds before a warm call (default: %(default)s)")
    parser.add_argument("--record", action="store_true", help="store the calls, under the environment `probe`")
    parser.set_defaults(run=run)


def run(options: Namespace) -> int:
    key, other_key = (os.environ.get(name, "").strip() for name in KEY_VARIABLES)
    if not (key and other_key and (key + other_key).isprintable()):
        raise ValueError(f"Set {' and '.join(KEY_VARIABLES)} to the endpoint's keys for two tenants.")
    if not (0 < options.tokens <= MAX_TOKENS and options.pause >= 0):
        raise ValueError(f"--tokens must be from 1 to {MAX_TOKENS:,}, and --pause at least 0.")
    settings = {name: getattr(options, name) for name in ("provider", "tokens", "pause", "record")}
    probe = Probe(Server(), options.endpoint, options.api, options.model, (key, other_key), **settings)

    size = f"about {probe.tokens:,} synthetic tokens in and {OUTPUT_TOKENS} out"
    print(f"At most {MAX_CALLS} calls to {probe.url}, each of {size}.\n", flush=True)
    passed = True
    for experiment in probe.run():
        passed &= experiment.result == "pass"
        outcome = f"{experiment.result.upper():8}{experiment.name:16}"
        print(f"{outcome}expected: {experiment.expected:32}seen: {experiment.seen}", flush=True)

    costs = [Decimal(reading.cost) for reading in probe.readings if reading.cost is not None]
    currencies = {reading.currency for reading in probe.readings}
    known = len(costs) == len(probe.readings) and len(currencies) == 1
    cost = f"cost {sum(costs):.4f} {currencies.pop()}" if known else "have no known total cost"
    print(f"\nThe {len(probe.readings)} calls {cost}.")
    return 0 if passed else 1
