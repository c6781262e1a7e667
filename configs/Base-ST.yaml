# Added to STDnet or STDnet++, this gives STDnet-ST or STDnet-ST++: the last row of Table 1.
MODEL:
  LINKING:
    ENABLED: True
    CONFIDENCE_VARIABILITY: True
    AFFINITY: correlation
    SUPPRESSION: True
