# The rival of lstt_lite.yaml: its single-frame base, trained on for as long as the video stage.
_BASE_: lstt_lite_images.yaml
MODEL:
  WEIGHTS: output/halmstad/lstt_lite_images/model_final.pth
SOLVER:
  MAX_ITER: 4000
OUTPUT_DIR: output/halmstad/lstt_lite_images_longer
