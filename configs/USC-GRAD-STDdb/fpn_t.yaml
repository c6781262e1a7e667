_BASE_: [../Base-FPN.yaml, ../Base-t.yaml, Base-Data.yaml]
OUTPUT_DIR: output/usc/fpn_t
