"""`python -m pipecert` is the `pipecert` command."""

import sys

from pipecert.harness.cli import main

if __name__ == "__main__":
    sys.exit(main())
