"""The keys of STDnet-ST and LSTT. Comments give the papers' symbols."""

from detectron2.config import CfgNode

REGION_MODELS = "STDnet", "STDnetLite"


def add_stdnet_keys(cfg: CfgNode) -> None:
    stdnet = cfg.MODEL.STDNET = CfgNode()
    stdnet.RCN_CHANNELS = 64
    stdnet.RPN_CHANNELS = 256
    # A region's side in pixels. Objects with a longer side are ignored in training.
    stdnet.REGION_SIZE = 32
    # m_t, the regions kept from a frame. Those at or under the threshold skip conv4.
    stdnet.MAX_REGIONS = 100
    stdnet.REGION_SCORE_THRESH = 0.1
    # RCN peaks an image in training, beside one region on each object.
    stdnet.TRAIN_REGIONS = 32
    # Between regions in conv4: "batch" is STDnet++'s (Fig. 4b), "strip" STDnet's (Fig. 4a).
    stdnet.PADDING = "batch"
    # [[width, height], ...]. If empty, training fits NUM_ANCHORS to the data by k-means.
    stdnet.ANCHOR_SIZES = []
    stdnet.NUM_ANCHORS = 6
    stdnet.PROPOSALS_PER_REGION = 8
    # At inference, proposals with less objectness skip conv5.
    stdnet.PROPOSAL_SCORE_THRESH = 0.05
    # The IoU from which a box votes on a detection's position.
    stdnet.VOTE_THRESH = 0.5
    # The headers give each class its own box, as Faster R-CNN's do. Needs CLASSES_COMPETE False.
    stdnet.BOXES_BY_CLASS = False
    # conv1 and conv2 are one 3×3 convolution each. ImageNet weights then do not fit.
    stdnet.LIGHT_STEM = False

    # The keys below are STDnetLite's.
    # "anchors" is the paper's RPN and headers. "cells" predicts boxes from each region's cells.
    stdnet.HEAD = "anchors"
    # The width of the branch that finds objects larger than a region; 0 has none.
    stdnet.COARSE_CHANNELS = 0
    # Keep every region above the threshold, also past MAX_REGIONS.
    stdnet.CROWDS = False


def add_linking_keys(cfg: CfgNode) -> None:
    linking = cfg.MODEL.LINKING = CfgNode()
    linking.ENABLED = False
    # "tubelets" is the paper's linker. "tracks" is ours, which of the keys below reads AFFINITY.
    linking.METHOD = "tubelets"
    # With several classes, the name for tracks that are none of them clearly; "" names all.
    linking.UNCLEAR_CLASS = ""
    # What names tracks by look and movement. Training fills it in; [] leaves it to the detector.
    linking.NAMER = []
    # The columns of Table 1: Eq. 6, Eq. 1 ("iou") or Eq. 4, and dummy nodes.
    linking.CONFIDENCE_VARIABILITY = True
    linking.AFFINITY = "iou"
    linking.SUPPRESSION = False
    linking.LENGTH = 4  # τ
    linking.AFFINITY_WEIGHT = 1.0  # λ
    linking.STEADY_DEVIATION = 0.02  # κ


def add_lstt_keys(cfg: CfgNode) -> None:
    lstt = cfg.MODEL.LSTT = CfgNode()
    # Deformable DETR's sizes.
    lstt.CHANNELS = 256
    lstt.HIDDEN = 1024
    lstt.HEADS = 8
    lstt.LEVELS = 4
    lstt.POINTS = 4  # K
    lstt.ENCODER_LAYERS = 6
    lstt.DECODER_LAYERS = 6
    lstt.DROPOUT = 0.1
    lstt.NUM_QUERIES = 300
    # False: learned queries and absolute positions, as published. True: queries are the encoder's
    # best locations and positions are relative, so the model can train on crops.
    lstt.QUERY_SELECTION = False
    # Selected queries an image in training, where crops need few; 0 is NUM_QUERIES.
    lstt.TRAIN_QUERIES = 0
    lstt.LOSS_WEIGHTS = (2.0, 5.0, 2.0)  # focal, L1, GIoU
    # The L1 loss's unit in pixels; 0 is the image's side.
    lstt.L1_UNIT = 0.0

    # It sees STDnetDense's planes in place of pictures, and trains on the samples of INPUT.DENSE.
    lstt.PLANES = False

    # n and m. With none, the model is its single-frame base. Table 3 varies these and SAMPLER.
    lstt.SHORT_TERM_FRAMES = 6
    lstt.LONG_TERM_FRAMES = 8
    lstt.SAMPLER = "progressive"
    # At most this many of them, drawn at random, take part in a training step.
    lstt.TRAIN_SHORT_TERM_FRAMES = 6
    lstt.TRAIN_LONG_TERM_FRAMES = 8
    # Queries kept of each reference frame.
    lstt.REFERENCE_QUERIES = 100
    # The next four default to the lite form. configs/Base-LSTT.yaml sets the paper's.
    # Long-term frames come from the entire video (3.2), not only from the next few dozen frames.
    lstt.WHOLE_VIDEO = False
    lstt.AGGREGATION_LAYERS = 1  # Fig. 1
    # ρ's input: the concatenated "maps" (3.3), or the "differences" of MOTION_CHANNELS-wide ones.
    lstt.MOTION_INPUT = "differences"
    # Past and future frames have separate time embeddings.
    lstt.SIGNED_TIME = False
    lstt.MOTION_CHANNELS = 32
    # The rows of Table 4: ρ in Eq. 1, and positions in Eq. 7 and in Eq. 2.
    lstt.MOTION_OFFSETS = True
    lstt.SHORT_TERM_POSITIONS = True
    lstt.LONG_TERM_POSITIONS = False
