# The second stage (section 4.3): train faster_rcnn_pretrain.yaml first.
_BASE_: Base-Data.yaml
MODEL:
  WEIGHTS: output/visdrone/faster_rcnn_pretrain/model_final.pth
  STDNET:
    REGION_SIZE: 48
  CLASSES_COMPETE: False  # a rider and a bicycle share one place
SOLVER:
  MAX_ITER: 20000
  STEPS: (13000, 17500)
