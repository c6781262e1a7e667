_BASE_: [../Base-STDnet.yaml, Base-Finetune.yaml]
OUTPUT_DIR: output/visdrone/stdnet
