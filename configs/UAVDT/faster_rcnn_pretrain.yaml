_BASE_: [../Base-Faster-RCNN-C4.yaml, Base-Data.yaml]
OUTPUT_DIR: output/uavdt/faster_rcnn_pretrain
