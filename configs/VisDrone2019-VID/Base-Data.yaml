DATASETS:
  TRAIN: ("visdrone_vid_train",)
  TEST: ("visdrone_vid_test_dev",)
INPUT:
  MAX_FRAME_SIDE: 1920  # both papers run at 1920×1080
