_BASE_: [../Base-Cascade-FPN.yaml, ../Base-t.yaml, Base-Data.yaml]
OUTPUT_DIR: output/usc/cascade_fpn_t
