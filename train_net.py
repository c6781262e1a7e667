#!/usr/bin/env python
"""Train or score a model, with the flags of `stdnet-d2 train`.

Copy this file and edit it to change how a model trains. docs/extending.md has examples.
"""

from typing import Any

from detectron2.config import CfgNode
from detectron2.engine import HookBase

import stdnet_d2


def add_config(cfg: CfgNode) -> None:
    """Add keys of your own here. Checkpoints keep them."""


class Trainer(stdnet_d2.Trainer):
    """A DefaultTrainer: any other of its `build_*` methods can be overridden too."""

    @classmethod
    def build_train_loader(cls, cfg: CfgNode) -> Any:
        return stdnet_d2.build_video_train_loader(cfg, augmentations=[])

    def build_hooks(self) -> list[HookBase]:
        return super().build_hooks()


if __name__ == "__main__":
    stdnet_d2.train_main(Trainer, add_config)
