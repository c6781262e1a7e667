import pytest


@pytest.fixture
def stub_model(monkeypatch):
    """Stands in for `VideoPredictor`. Its boxes' left edge is the frame's first pixel."""
    import torch
    from detectron2.structures import Boxes, Instances

    class Stub:
        classes = ("drone",)
        boxes, frames = 1, 0

        def on_frame(self, count):
            pass

        def reset(self):
            pass

        def __call__(self, image):
            self.frames += 1
            self.on_frame(self.frames)
            left = float(image[0, 0, 0])
            return Instances(
                image.shape[:2],
                pred_boxes=Boxes(torch.tensor([[left, 2, left + 4, 6]]).repeat(self.boxes, 1)),
                scores=torch.full([self.boxes], 0.9),
                pred_classes=torch.zeros(self.boxes, dtype=torch.int64),
            )

        def detect_video(self, images):
            return map(self, images)

    stub = Stub()
    monkeypatch.setattr("stdnet_d2.engine.predictor.VideoPredictor", lambda *_, **__: stub)
    return stub
