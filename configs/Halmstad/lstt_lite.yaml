_BASE_: [../lstt_lite.yaml, Base-Data.yaml]
MODEL:
  WEIGHTS: output/halmstad/lstt_lite_images/model_final.pth
  LSTT:
    TRAIN_SHORT_TERM_FRAMES: 2
DATALOADER:
  SHUFFLE_BUFFER_MB: 400
SOLVER:
  MAX_ITER: 1500
OUTPUT_DIR: output/halmstad/lstt_lite
