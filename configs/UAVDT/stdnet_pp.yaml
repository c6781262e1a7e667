_BASE_: [../Base-STDnet-pp.yaml, Base-Finetune.yaml]
OUTPUT_DIR: output/uavdt/stdnet_pp
