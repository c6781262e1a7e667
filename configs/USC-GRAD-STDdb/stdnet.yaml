_BASE_: [../Base-STDnet.yaml, Base-Data.yaml]
OUTPUT_DIR: output/usc/stdnet
