_BASE_: ../stdnet_st_lite.yaml
DATASETS:
  TRAIN: ("halmstad_thermal_train",)
  TEST: ("halmstad_thermal_val",)
TEST:
  CLASS_AGNOSTIC: True
SEED: 0
OUTPUT_DIR: output/halmstad/stdnet_st_lite
