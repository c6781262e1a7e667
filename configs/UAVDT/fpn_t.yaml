_BASE_: [../Base-FPN.yaml, ../Base-t.yaml, Base-Data.yaml]
OUTPUT_DIR: output/uavdt/fpn_t
