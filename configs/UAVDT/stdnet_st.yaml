_BASE_: [stdnet.yaml, ../Base-ST.yaml]
OUTPUT_DIR: output/uavdt/stdnet_st
