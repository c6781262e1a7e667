# How `train --data` fine-tunes a STDnetDense on your own footage.
_BASE_: stdnet_st_dense.yaml
MODEL:
  ROI_HEADS:
    # A model that knows its scene gives faint objects low scores, and the ground none at all.
    SCORE_THRESH_TEST: 0.06
INPUT:
  DENSE:  # generated scenes keep alive what the labelled clips do not show
    GENERATED_FRACTION: 0.2
    GENERATED_SCORE: 0.6
DATALOADER:
  SHUFFLE_BUFFER_MB: 350
