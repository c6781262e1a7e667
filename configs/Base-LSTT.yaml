# Added to a first stage, this gives the second: 7 epochs on video.
MODEL:
  LSTT:
    SHORT_TERM_FRAMES: 6
    LONG_TERM_FRAMES: 8
SOLVER:
  MAX_ITER: 42000
  STEPS: (33600,)
