DATASETS:
  TRAIN: ("visdrone_vid_train",)
  TEST: ("visdrone_vid_test_dev",)
