# The pre-training stage (section 4.3). Its conv1 to conv5 then start STDnet.
_BASE_: Base-Video.yaml
MODEL:
  META_ARCHITECTURE: IgnoreAwareRCNN
  PROPOSAL_GENERATOR:
    NAME: IgnoreAwareRPN
  ANCHOR_GENERATOR:
    SIZES: [[16, 32, 64, 128, 256]]
  RPN:
    PRE_NMS_TOPK_TEST: 6000
  ROI_HEADS:
    NAME: Res5ROIHeads
SOLVER:
  MAX_ITER: 20000
  STEPS: (13000, 17500)
