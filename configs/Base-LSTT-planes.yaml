# A small LSTT on STDnetDense's planes and backbone. It goes after one of that model's configs.
MODEL:
  META_ARCHITECTURE: LSTT
  WEIGHTS: stdnet_st_lite
  ROI_HEADS:
    SCORE_THRESH_TEST: 0.05
  LSTT:
    PLANES: True
    CHANNELS: 48
    HIDDEN: 96
    HEADS: 3
    LEVELS: 2
    POINTS: 2
    ENCODER_LAYERS: 1
    DECODER_LAYERS: 2
    DROPOUT: 0.0
    QUERY_SELECTION: True
    NUM_QUERIES: 300
    TRAIN_QUERIES: 40
    LOSS_WEIGHTS: (6.0, 4.0, 2.0)  # for objects this small, finding counts for more than fitting
    L1_UNIT: 32.0
    MOTION_CHANNELS: 8
    TRAIN_SHORT_TERM_FRAMES: 3
    TRAIN_LONG_TERM_FRAMES: 1
TEST:
  DETECTIONS_PER_IMAGE: 300
