_BASE_: [lstt_R101_images.yaml, ../Base-LSTT.yaml]
MODEL:
  WEIGHTS: output/visdrone/lstt_R101_images/model_final.pth
OUTPUT_DIR: output/visdrone/lstt_R101
