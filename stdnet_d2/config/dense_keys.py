"""The keys of STDnetDense and of its training scenes."""

from detectron2.config import CfgNode


def add_dense_keys(cfg: CfgNode) -> None:
    cfg.MODEL.DENSE = CfgNode()
