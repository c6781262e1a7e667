_BASE_: [../Base-STDnet-pp.yaml, Base-Finetune.yaml]
OUTPUT_DIR: output/visdrone/stdnet_pp
