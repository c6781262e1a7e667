# What all models share: ResNet-50 from ImageNet, native resolution and the paper's solver.
VERSION: 2
MODEL:
  WEIGHTS: timm://resnet50.tv_in1k
  PIXEL_MEAN: [123.675, 116.280, 103.530]
  PIXEL_STD: [58.395, 57.120, 57.375]
  RESNETS:
    STRIDE_IN_1X1: False
  ROI_HEADS:
    SCORE_THRESH_TEST: 0.01
INPUT:
  FORMAT: RGB
  MIN_SIZE_TEST: 0  # stops Detectron2's own loaders from resizing
DATALOADER:
  FILTER_EMPTY_ANNOTATIONS: False
  SHUFFLE_BUFFER_MB: 4096  # whole frames from video files need room
SOLVER:
  IMS_PER_BATCH: 2
  BASE_LR: 0.0025
  MOMENTUM: 0.9
  WEIGHT_DECAY: 0.0001
  MAX_ITER: 40000
  STEPS: (26000, 35000)
  WARMUP_ITERS: 500
TEST:
  DETECTIONS_PER_IMAGE: 500
