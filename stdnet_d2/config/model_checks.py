"""What each model needs of its settings."""

from detectron2.config import CfgNode
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN, ProposalNetwork

from ..errors import InputError
from .paper_keys import REGION_MODELS


def check_models(cfg: CfgNode) -> None:
    stdnet = cfg.MODEL.STDNET
    if cfg.MODEL.BACKBONE.NAME == "build_stdnet_backbone" and cfg.MODEL.RESNETS.DEPTH != 50:
        raise InputError("STDnet's depth is MODEL.RESNETS.STAGE_BLOCKS, such as [3, 4, 23, 3]")
    stages = 1
    if cfg.MODEL.META_ARCHITECTURE in REGION_MODELS:
        stages = 4 if stdnet.HEAD == "anchors" else 3
    blocks, channels = cfg.MODEL.RESNETS.STAGE_BLOCKS, cfg.MODEL.RESNETS.STAGE_CHANNELS
    if min(len(blocks), len(channels)) < stages or min(*blocks, *channels) < 1:
        raise InputError(f"MODEL.RESNETS.STAGE_* need {stages} or more numbers above 0")
    model = META_ARCH_REGISTRY.get(cfg.MODEL.META_ARCHITECTURE)
    rcnn = isinstance(model, type) and issubclass(model, GeneralizedRCNN | ProposalNetwork)
    if rcnn and cfg.MODEL.PROPOSAL_GENERATOR.NAME == "RegionRPN":
        raise InputError(
            f"MODEL.PROPOSAL_GENERATOR.NAME: RegionRPN needs STDnet, not {model.__name__}"
        )
    if stdnet.BOXES_BY_CLASS and cfg.MODEL.CLASSES_COMPETE:
        raise InputError("MODEL.STDNET.BOXES_BY_CLASS needs MODEL.CLASSES_COMPETE False")
    if stdnet.REGION_SIZE % 4 or stdnet.REGION_SIZE < 24:
        raise InputError("MODEL.STDNET.REGION_SIZE must be a multiple of 4, and at least 24")
    if any(len(size) != 2 or min(size) <= 0 for size in stdnet.ANCHOR_SIZES):
        raise InputError("MODEL.STDNET.ANCHOR_SIZES must be [[width, height], ...], all above 0")
    if 0 < cfg.INPUT.TRAIN_CROP_SIZE < stdnet.REGION_SIZE:
        raise InputError("INPUT.TRAIN_CROP_SIZE must be at least MODEL.STDNET.REGION_SIZE")
    lags = cfg.INPUT.MOTION_LAGS
    if len(lags) > 8 or not all(isinstance(lag, int) and lag > 0 for lag in lags):
        raise InputError("INPUT.MOTION_LAGS must be up to 8 whole numbers above 0, such as [4, 16]")
    if lags and cfg.MODEL.META_ARCHITECTURE != "STDnetLite":
        raise InputError("INPUT.MOTION_LAGS: only STDnetLite takes motion as input")
    if cfg.INPUT.LOCAL_CONTRAST and cfg.MODEL.META_ARCHITECTURE not in ("STDnetLite", "LSTT"):
        raise InputError("INPUT.LOCAL_CONTRAST: only STDnetLite and LSTT take it")
    lstt = cfg.MODEL.LSTT
    if lstt.PLANES and (
        cfg.INPUT.FORMAT != "BGR" or cfg.INPUT.LOCAL_CONTRAST or not cfg.MODEL.CLASSES_COMPETE
    ):
        raise InputError(
            "MODEL.LSTT.PLANES needs INPUT.FORMAT BGR, INPUT.LOCAL_CONTRAST False "
            "and MODEL.CLASSES_COMPETE True"
        )
    if lstt.PLANES and lstt.SIGNED_TIME:
        raise InputError("MODEL.LSTT.PLANES needs SIGNED_TIME False: its clips mix past and future")
    if lstt.LONG_TERM_FRAMES and not lstt.SHORT_TERM_FRAMES:
        raise InputError("MODEL.LSTT.LONG_TERM_FRAMES act through SHORT_TERM_FRAMES, which is 0")
    if lstt.SHORT_TERM_FRAMES + lstt.LONG_TERM_FRAMES > 20:
        raise InputError(
            "MODEL.LSTT takes up to 20 reference frames: their reach doubles every two"
        )
    if lstt.CHANNELS % (4 * lstt.HEADS):
        raise InputError("MODEL.LSTT.CHANNELS must be a multiple of 4 × HEADS")
