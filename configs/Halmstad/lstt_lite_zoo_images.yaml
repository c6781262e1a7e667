# The first stage of the four-class lstt_lite that 0.2.0 shipped.
_BASE_: [lstt_lite_images.yaml, Base-Zoo.yaml]
INPUT:
  LOCAL_CONTRAST: False
DATALOADER:
  SHUFFLE_BUFFER_MB: 512
SOLVER:
  MAX_ITER: 3000
OUTPUT_DIR: output/halmstad/lstt_lite_zoo_images
