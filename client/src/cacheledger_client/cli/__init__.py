"""The `cacheledger-client` command."""

import argparse
import sys
from collections.abc import Sequence

from cacheledger_client.cli import probe, prompts, release
from cacheledger_client.server import RequestFailed

EXIT_ERROR = 2  # As argparse has it. 1 means that the command worked and found a fault.


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="cacheledger-client",
        description="Catch a broken prompt prefix before it is released.",
        epilog="probe and release read CACHELEDGER_URL and CACHELEDGER_API_KEY; release --wait, CACHELEDGER_READ_KEY.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (prompts, probe, release):
        module.add_commands(commands)
    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except (OSError, ValueError, RequestFailed) as error:
        print(f"error: {error}", file=sys.stderr)
    except RecursionError:
        print("error: The request is nested too deeply.", file=sys.stderr)
    return EXIT_ERROR
