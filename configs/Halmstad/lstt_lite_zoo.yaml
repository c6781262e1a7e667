# The second stage of the four-class lstt_lite that 0.2.0 shipped.
_BASE_: [lstt_lite.yaml, Base-Zoo.yaml]
MODEL:
  WEIGHTS: output/halmstad/lstt_lite_zoo_images/model_final.pth
  LSTT:
    TRAIN_SHORT_TERM_FRAMES: 3
  LINKING:
    ENABLED: True
    METHOD: tracks
INPUT:
  LOCAL_CONTRAST: False
DATALOADER:
  SHUFFLE_BUFFER_MB: 1024
OUTPUT_DIR: output/halmstad/lstt_lite_zoo
