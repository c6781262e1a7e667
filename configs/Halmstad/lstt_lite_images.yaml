_BASE_: [../lstt_lite_images.yaml, Base-Data.yaml]
OUTPUT_DIR: output/halmstad/lstt_lite_images
