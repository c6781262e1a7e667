# The first stage of the shipped lstt_lite.
_BASE_: [lstt_lite_images.yaml, Base-Zoo.yaml]
INPUT:
  LOCAL_CONTRAST: False
DATALOADER:
  SHUFFLE_BUFFER_MB: 512
SOLVER:
  MAX_ITER: 3000
OUTPUT_DIR: output/halmstad/lstt_lite_zoo_images
