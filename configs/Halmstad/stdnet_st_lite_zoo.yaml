# The recipe of the shipped stdnet_st_lite.
_BASE_: stdnet_st_lite.yaml
DATASETS:
  TRAIN: ("halmstad_thermal_train", "halmstad_visible_train")
  TEST: ("halmstad_thermal_val", "halmstad_visible_val")
SOLVER:
  MAX_ITER: 16000
OUTPUT_DIR: output/halmstad/stdnet_st_lite_zoo
