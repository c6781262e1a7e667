#!/usr/bin/env python
"""Train or score a model. The same as `stdnet-d2 train`; the trainer is in stdnet_d2/engine."""

import sys

from stdnet_d2.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
