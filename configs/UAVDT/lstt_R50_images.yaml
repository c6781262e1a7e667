_BASE_: [../Base-Deformable-DETR.yaml, Base-Data.yaml]
DATASETS:
  MERGE_CLASSES: False  # this paper keeps car, truck and bus apart
OUTPUT_DIR: output/uavdt/lstt_R50_images
