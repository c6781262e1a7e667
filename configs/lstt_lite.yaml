# The second stage: video. Train lstt_lite_images.yaml first.
_BASE_: lstt_lite_images.yaml
MODEL:
  WEIGHTS: output/lstt_lite_images/model_final.pth
  LSTT:
    SHORT_TERM_FRAMES: 6
    LONG_TERM_FRAMES: 8
    TRAIN_SHORT_TERM_FRAMES: 3
    TRAIN_LONG_TERM_FRAMES: 1
DATALOADER:
  SHUFFLE_BUFFER_MB: 1024
SOLVER:
  MAX_ITER: 4000
OUTPUT_DIR: output/lstt_lite
