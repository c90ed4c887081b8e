"""Runs the command line that the wheel carries."""

import os
import subprocess
import sys

from ._child import BINARY


def main() -> None:
    if os.name == "posix":
        os.execv(BINARY, ["mercer", *sys.argv[1:]])
    sys.exit(subprocess.call([BINARY, *sys.argv[1:]]))


if __name__ == "__main__":
    main()
