_BASE_: [lstt_R101_images.yaml, ../Base-LSTT.yaml]
MODEL:
  WEIGHTS: output/uavdt/lstt_R101_images/model_final.pth
OUTPUT_DIR: output/uavdt/lstt_R101
