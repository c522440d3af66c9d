"""The `draupnir` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.command(sys.argv))


if __name__ == "__main__":
    sys.argv[0] = "draupnir"
    main()
