DATASETS:
  TRAIN: ("usc_grad_stddb_train",)
  TEST: ("usc_grad_stddb_test",)
  MERGE_CLASSES: True
