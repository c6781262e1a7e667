_BASE_: [../stdnet_st_pp_narrow.yaml, Base-Data.yaml]
OUTPUT_DIR: output/halmstad/stdnet_st_pp_narrow
