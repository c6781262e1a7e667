"""The trained rows: each model's config, settings and time."""

from typing import NamedTuple

from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, FPN

from stdnet_d2.modeling.resnet import build_staged_resnet_backbone


class Model(NamedTuple):
    config: str
    settings: dict
    share: float = 1.0  # of --minutes
    after: str = ""  # the model whose weights it starts from


@BACKBONE_REGISTRY.register()
def build_narrow_fpn_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> FPN:
    """Detectron2's own builder has no basic blocks under 64 channels."""
    fpn = cfg.MODEL.FPN
    return FPN(build_staged_resnet_backbone(cfg, input_shape), fpn.IN_FEATURES, fpn.OUT_CHANNELS)


FPN_FOR_CROWDS = {"MODEL.RPN.PRE_NMS_TOPK_TEST": 400, "MODEL.RPN.POST_NMS_TOPK_TEST": 200}
# As narrow as the narrow STDnet++, with its stem and its solver.
_FPN = FPN_FOR_CROWDS | {
    "MODEL.WEIGHTS": "''",
    "MODEL.BACKBONE.NAME": "build_narrow_fpn_backbone",
    "MODEL.RESNETS.STEM_OUT_CHANNELS": 16,
    "MODEL.RESNETS.STAGE_CHANNELS": [16, 32, 48, 64],
    "MODEL.RESNETS.STAGE_BLOCKS": [1, 1, 1, 1],
    "MODEL.RESNETS.BOTTLENECK": False,
    "MODEL.FPN.OUT_CHANNELS": 32,
    "MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION": 4,
    "MODEL.ROI_BOX_HEAD.FC_DIM": 128,
    "SOLVER.IMS_PER_BATCH": 16,
    "SOLVER.BASE_LR": 0.004,
}
_CASCADE = {
    "MODEL.ROI_HEADS.NAME": "CascadeROIHeads",
    "MODEL.ROI_BOX_HEAD.CLS_AGNOSTIC_BBOX_REG": True,
}


def _lstt(**keys: object) -> Model:
    settings = {f"MODEL.LSTT.{key}": value for key, value in keys.items()}
    return Model("Halmstad/lstt_lite.yaml", settings, 0.5, after="lstt-start")


_LSTT_BASE = "Halmstad/lstt_lite_images.yaml"
MODELS = {
    "stdnet": Model("stdnet_st_pp_narrow.yaml", {}),
    "fpn": Model("Halmstad/fpn_R18.yaml", _FPN),
    "cascade-fpn": Model("Halmstad/fpn_R18.yaml", _FPN | _CASCADE),
    "lstt-start": Model(_LSTT_BASE, {}, 0.5),
    "lstt-base": Model(_LSTT_BASE, {}, 0.5, after="lstt-start"),
    "lstt": _lstt(),
    "lstt-base-brief": Model(_LSTT_BASE, {}, 0.2, after="lstt-start"),  # about LSTT's steps
    "lstt-maps": _lstt(MOTION_INPUT="maps"),  # the paper's offsets
    # Table 3
    "lstt-uniform": _lstt(SAMPLER="uniform"),
    "lstt-random": _lstt(SAMPLER="random"),
    "lstt-short": _lstt(LONG_TERM_FRAMES=0),
    "lstt-short-uniform": _lstt(LONG_TERM_FRAMES=0, SAMPLER="uniform"),
    "lstt-short-random": _lstt(LONG_TERM_FRAMES=0, SAMPLER="random"),
    # Table 4
    "lstt-no-offsets": _lstt(MOTION_OFFSETS=False),
    "lstt-no-short-positions": _lstt(SHORT_TERM_POSITIONS=False),
    "lstt-long-positions": _lstt(LONG_TERM_POSITIONS=True),
}
