_BASE_: [stdnet.yaml, ../Base-ST.yaml]
OUTPUT_DIR: output/visdrone/stdnet_st
