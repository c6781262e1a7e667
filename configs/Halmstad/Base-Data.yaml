DATASETS:
  TRAIN: ("halmstad_thermal_train",)
  TEST: ("halmstad_thermal_val",)
TEST:
  CLASS_AGNOSTIC: True
SEED: 0
