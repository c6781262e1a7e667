# LSTT's first stage: its single-frame base, with the paper's solver on four GPUs.
_BASE_: Base-Video.yaml
MODEL:
  META_ARCHITECTURE: LSTT
  CLASSES_COMPETE: False
  BACKBONE:
    NAME: build_resnet_backbone
  RESNETS:
    OUT_FEATURES: [res3, res4, res5]
  LSTT:
    SHORT_TERM_FRAMES: 0
    LONG_TERM_FRAMES: 0
SOLVER:
  OPTIMIZER: AdamW
  IMS_PER_BATCH: 4
  BASE_LR: 0.0002
  # A tenth of the rate for the backbone, the sampling offsets and the reference points.
  LR_FACTORS: [[backbone, 0.1], [offsets, 0.1], [point, 0.1]]
  # 10 epochs: both of the paper's training sets have about 24,000 frames.
  MAX_ITER: 60000
  STEPS: (48000,)
  CLIP_GRADIENTS:
    CLIP_TYPE: full_model
    ENABLED: True
    CLIP_VALUE: 0.1
  AMP:
    ENABLED: True
