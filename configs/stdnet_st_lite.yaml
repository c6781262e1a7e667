# STDnet-ST with every part that goes past the paper. It trains from scratch in minutes on a CPU.
# Set DATASETS.TRAIN and TEST.
_BASE_: stdnet_st_pp_narrow.yaml
MODEL:
  PIXEL_MEAN: [128., 128., 128.]
  PIXEL_STD: [58., 58., 58.]
  RESNETS:
    STEM_OUT_CHANNELS: 8
    STAGE_CHANNELS: [16, 16, 32, 32]
    STAGE_BLOCKS: [1, 1, 2, 1]
  STDNET:
    LIGHT_STEM: True
    HEAD: cells
    COARSE_CHANNELS: 48
    CROWDS: True
    RCN_CHANNELS: 8
    RPN_CHANNELS: 32
    MAX_REGIONS: 16
    REGION_SCORE_THRESH: 0.25
    VOTE_THRESH: 1.0
    PROPOSALS_PER_REGION: 8
  LINKING:
    METHOD: tracks
    AFFINITY: iou
    SUPPRESSION: False
  ROI_HEADS:
    SCORE_THRESH_TEST: 0.2
INPUT:
  FORMAT: BGR
  MOTION_LAGS: [4, 16]
  OBJECT_CROP_FRACTION: 0.4
  OVERLAY_FRACTION: 0.4
SOLVER:
  BASE_LR: 0.008
TEST:
  DETECTIONS_PER_IMAGE: 100000
OUTPUT_DIR: output/stdnet_st_lite
