# STDnetLite on both Halmstad sets: the recipe of the weights that 0.2.0 shipped.
_BASE_: [stdnet_st_lite.yaml, Base-Zoo.yaml]
DATALOADER:
  SHUFFLE_BUFFER_MB: 300
OUTPUT_DIR: output/halmstad/stdnet_st_lite_zoo
