# The paper's baseline: Faster R-CNN with FPN, here with anchors from 8 px.
_BASE_: Base-Video.yaml
MODEL:
  META_ARCHITECTURE: IgnoreAwareRCNN
  BACKBONE:
    NAME: build_resnet_fpn_backbone
  RESNETS:
    OUT_FEATURES: [res2, res3, res4, res5]
  FPN:
    IN_FEATURES: [res2, res3, res4, res5]
  PROPOSAL_GENERATOR:
    NAME: IgnoreAwareRPN
  ANCHOR_GENERATOR:
    SIZES: [[8, 16], [24, 32], [48, 64], [96, 128], [192, 256]]
  RPN:
    IN_FEATURES: [p2, p3, p4, p5, p6]
    PRE_NMS_TOPK_TRAIN: 2000
    PRE_NMS_TOPK_TEST: 1000
    POST_NMS_TOPK_TRAIN: 1000
  ROI_HEADS:
    NAME: StandardROIHeads
    IN_FEATURES: [p2, p3, p4, p5]
  ROI_BOX_HEAD:
    NAME: FastRCNNConvFCHead
    NUM_FC: 2
    POOLER_RESOLUTION: 7
