# The second stage of the shipped lstt_lite.
_BASE_: [lstt_lite.yaml, Base-Zoo.yaml]
MODEL:
  WEIGHTS: output/halmstad/lstt_lite_zoo_images/model_final.pth
  LINKING:
    ENABLED: True
    METHOD: tracks
OUTPUT_DIR: output/halmstad/lstt_lite_zoo
