# ResNet-50 STDnet-ST++ on a schedule that a CPU can finish: small crops and few RoIs.
_BASE_: [../Base-STDnet-pp.yaml, ../Base-ST.yaml, Base-Data.yaml]
MODEL:
  STDNET:
    TRAIN_REGIONS: 1
    NUM_ANCHORS: 3
    PROPOSALS_PER_REGION: 4
  RPN:
    IOU_THRESHOLDS: [0.3, 0.5]
    BATCH_SIZE_PER_IMAGE: 64
    BBOX_REG_LOSS_TYPE: giou
  ROI_HEADS:
    BATCH_SIZE_PER_IMAGE: 2
    POSITIVE_FRACTION: 0.5
    NMS_THRESH_TEST: 0.3
  ROI_BOX_HEAD:
    BBOX_REG_LOSS_TYPE: giou
INPUT:
  TRAIN_CROP_SIZE: 96
SOLVER:
  OPTIMIZER: AdamW
  IMS_PER_BATCH: 4
  BASE_LR: 0.0001
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 50
  MAX_ITER: 800
  CLIP_GRADIENTS:
    ENABLED: True
    CLIP_VALUE: 5.0
TEST:
  MAX_FRAMES_PER_VIDEO: 20
OUTPUT_DIR: output/halmstad/stdnet_st_pp_R50_short
