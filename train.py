"""`python train.py ...` is `tlcrl train ...`."""

import sys

from tlcrl.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
