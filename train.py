"""`python train.py ...` is `tlcrl train ...`, the @hydra.main application in tlcrl/commands/train.py.

Hydra's tab completion looks for that decorator's name in this file.
"""

import sys

from tlcrl.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
