# The second stage: clips. Train lstt_planes_zoo_images.yaml first.
_BASE_: lstt_planes_zoo_images.yaml
MODEL:
  WEIGHTS: output/lstt_planes_zoo_images/model_final.pth
  LSTT:
    SHORT_TERM_FRAMES: 6
    LONG_TERM_FRAMES: 8
SOLVER:
  IMS_PER_BATCH: 64
  BASE_LR: 0.002
  # Clips take five times as long to make, so there are few, and the base could learn them by heart.
  LR_FACTORS: [[backbone, 0.0], [encoder, 0.3], [offsets, 0.3]]
  WARMUP_ITERS: 50
  MAX_ITER: 1500
OUTPUT_DIR: output/lstt_planes_zoo
