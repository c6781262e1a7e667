_BASE_: [stdnet.yaml, ../Base-ST.yaml]
OUTPUT_DIR: output/usc/stdnet_st
