_BASE_: [../Base-Faster-RCNN-C4.yaml, Base-Data.yaml]
OUTPUT_DIR: output/visdrone/faster_rcnn_pretrain
