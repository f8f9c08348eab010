"""Starts the `wam` command as a process of its own."""

import gc
import sys


def start() -> None:
    # Most of a short command is spent importing, and the collector would look through every new module again
    # and again, and once more on the way out.
    gc.set_threshold(200_000)
    try:
        from wam.cli.main import main

        main()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
