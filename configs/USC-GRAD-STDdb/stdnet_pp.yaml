_BASE_: [../Base-STDnet-pp.yaml, Base-Data.yaml]
OUTPUT_DIR: output/usc/stdnet_pp
