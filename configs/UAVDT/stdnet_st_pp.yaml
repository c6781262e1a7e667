_BASE_: [stdnet_pp.yaml, ../Base-ST.yaml]
OUTPUT_DIR: output/uavdt/stdnet_st_pp
