_BASE_: [stdnet_pp.yaml, ../Base-ST.yaml]
OUTPUT_DIR: output/visdrone/stdnet_st_pp
