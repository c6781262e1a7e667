# STDnet: the original padding and one header.
_BASE_: Base-Video.yaml
MODEL:
  META_ARCHITECTURE: STDnet
  BACKBONE:
    NAME: build_stdnet_backbone
  PROPOSAL_GENERATOR:
    NAME: RegionRPN
  STDNET:
    PADDING: strip
  ROI_HEADS:
    NAME: STDnetROIHeads
    BATCH_SIZE_PER_IMAGE: 128
  ROI_BOX_HEAD:
    POOLER_RESOLUTION: 7
