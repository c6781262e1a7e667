_BASE_: [../Base-Deformable-DETR.yaml, ../Base-R101.yaml, Base-Data.yaml]
OUTPUT_DIR: output/visdrone/lstt_R101_images
