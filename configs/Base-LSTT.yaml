# Added to a first stage, this gives the second: 7 epochs on video.
MODEL:
  LSTT:
    SHORT_TERM_FRAMES: 6
    LONG_TERM_FRAMES: 8
    WHOLE_VIDEO: True
    AGGREGATION_LAYERS: 3
    MOTION_INPUT: maps
    SIGNED_TIME: True
SOLVER:
  LR_FACTORS: [[backbone, 0.1], [offsets, 0.1], [point, 0.1], [sampling, 0.1]]
  MAX_ITER: 42000
  STEPS: (33600,)
