"""The entry point: parses the arguments, runs one command and chooses the exit code."""

import argparse
import pkgutil
import sys
import traceback
from collections.abc import Sequence

from wouldbe.cli.arguments import build_parser
from wouldbe.cli.terminal import Exit, Terminal, open_terminal
from wouldbe.errors import ConfigError, DataError, StoreError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    with open_terminal() as terminal:
        try:
            return _run(arguments, terminal)
        except ConfigError as error:
            terminal.complain(str(error))
            return Exit.NOT_DELIVERED if isinstance(error, StoreError) else Exit.BAD_CONFIG
        except DataError as error:
            terminal.complain(str(error))
            return Exit.REFUSED
        except OSError as error:
            terminal.complain(str(error))
            return Exit.FAILED
        except KeyboardInterrupt:
            return Exit.INTERRUPTED
        except Exception:
            terminal.complain(f"Unexpected failure.\n{traceback.format_exc()}")
            return Exit.FAILED


def _run(arguments: argparse.Namespace, terminal: Terminal) -> Exit:
    # Each command is imported when it is chosen, so that none waits for another's libraries.
    options = vars(arguments)
    command = pkgutil.resolve_name(f"wouldbe.cli.{options.pop('command')}")
    code: Exit = command(terminal, **options)
    return code


if __name__ == "__main__":
    sys.exit(main())
