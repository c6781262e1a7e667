# The paper's "-t", for any detector: IoU linking with confidence variability.
MODEL:
  LINKING:
    ENABLED: True
    CONFIDENCE_VARIABILITY: True
    AFFINITY: iou
