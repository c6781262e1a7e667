_BASE_: [../Base-Deformable-DETR.yaml, Base-Data.yaml]
OUTPUT_DIR: output/visdrone/lstt_R50_images
