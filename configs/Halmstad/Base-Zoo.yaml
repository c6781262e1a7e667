DATASETS:
  TRAIN: ("halmstad_thermal_train", "halmstad_visible_train")
  TEST: ("halmstad_thermal_val", "halmstad_visible_val")
