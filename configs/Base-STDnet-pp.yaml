# STDnet++: the new padding and three headers on 4×4 RoIs (section 3.3).
_BASE_: Base-STDnet.yaml
MODEL:
  STDNET:
    PADDING: batch
  ROI_HEADS:
    NAME: STDnetCascadeROIHeads
  ROI_BOX_HEAD:
    POOLER_RESOLUTION: 4
