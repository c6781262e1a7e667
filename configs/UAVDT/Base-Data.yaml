DATASETS:
  TRAIN: ("uavdt_train",)
  TEST: ("uavdt_test",)
  MERGE_CLASSES: True
