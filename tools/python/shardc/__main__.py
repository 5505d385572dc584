"""The `shardc` command, which becomes the executable inside the package."""

import os
import signal
import sys

from shardc.command import executable


def main() -> None:
    # Python ignores SIGPIPE, and a program that it becomes would too.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(executable(), [executable(), *sys.argv[1:]])


if __name__ == "__main__":
    main()
