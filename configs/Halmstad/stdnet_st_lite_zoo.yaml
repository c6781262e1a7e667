# The recipe of the shipped stdnet_st_lite.
_BASE_: [stdnet_st_lite.yaml, Base-Zoo.yaml]
DATALOADER:
  SHUFFLE_BUFFER_MB: 300
OUTPUT_DIR: output/halmstad/stdnet_st_lite_zoo
