_BASE_: [../lstt_lite_images.yaml, Base-Data.yaml]
DATALOADER:
  SHUFFLE_BUFFER_MB: 400
SOLVER:
  MAX_ITER: 2500
OUTPUT_DIR: output/halmstad/lstt_lite_images
