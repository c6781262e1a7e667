_BASE_: [../stdnet_st_lite.yaml, Base-Data.yaml]
OUTPUT_DIR: output/halmstad/stdnet_st_lite
