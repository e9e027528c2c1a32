"""`actual-causation search`, under the name that the instrument is known by."""

import sys

from instruments.cli import main

if __name__ == "__main__":
    sys.exit(main(["search", *sys.argv[1:]]))
