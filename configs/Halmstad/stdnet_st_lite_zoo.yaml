# The recipe of the shipped stdnet_st_lite.
_BASE_: [stdnet_st_lite.yaml, Base-Zoo.yaml]
OUTPUT_DIR: output/halmstad/stdnet_st_lite_zoo
