_BASE_: [../lstt_lite.yaml, Base-Data.yaml]
MODEL:
  WEIGHTS: output/halmstad/lstt_lite_images/model_final.pth
OUTPUT_DIR: output/halmstad/lstt_lite
