"""Reading labelled boxes: CSV, COCO JSON, YOLO and Pascal VOC."""
