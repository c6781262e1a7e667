# The first stage of an LSTT for any footage, on one GPU: single frames, on stdnet_st_lite's data.
_BASE_: [stdnet_st_dense_zoo.yaml, Base-LSTT-planes.yaml]
MODEL:
  LSTT:
    SHORT_TERM_FRAMES: 0
    LONG_TERM_FRAMES: 0
    TRAIN_QUERIES: 48
INPUT:
  TRAIN_CROP_SIZE: 144
  DENSE:
    LOADING_SHARE: 0.1
DATALOADER:
  NUM_WORKERS: 4
  SHUFFLE_BUFFER_MB: 8000
SOLVER:
  OPTIMIZER: Muon
  IMS_PER_BATCH: 96
  BASE_LR: 0.003
  LR_FACTORS: [[backbone, 0.0], [offsets, 0.3]]
  WARMUP_ITERS: 100
  MAX_ITER: 3000
  CHECKPOINT_PERIOD: 500
OUTPUT_DIR: output/lstt_planes_zoo_images
