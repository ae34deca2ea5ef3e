"""python -m fastsmo"""

import sys

from fastsmo._cli import main

if __name__ == "__main__":
    sys.exit(main())
