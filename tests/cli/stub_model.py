"""A detector whose boxes' left edge is the frame's first pixel. Run, it is `stdnet-d2` too."""

from dataclasses import replace

import numpy as np

from stdnet_d2.cli import detect, main
from stdnet_d2.inference import Pipeline, Settings
from stdnet_d2.inference.records import Found
from stdnet_d2.linking import FrameDetections


class Stub:
    settings = Settings(classes=("drone",), link=False, scale=1.0)
    scores, frames, live = (0.9,), 0, None

    def on_frame(self, count):
        pass

    def __call__(self, inputs, live):
        self.live = live
        for prepared in inputs:
            self.frames += 1
            self.on_frame(self.frames)
            left, rows = float(prepared.make_pixels()[0, 0, 0]), np.arange(len(self.scores))
            boxes = np.array([left, 2, left + 4, 6]) + 20 * rows[:, None] * [0, 1, 0, 1]
            yield Found(prepared.frame, FrameDetections(boxes, np.array(self.scores), 0 * rows))

    def load_pipeline(self, model, *, link, **_):
        return Pipeline(replace(self.settings, link=self.settings.link and link), self)


if __name__ == "__main__":
    detect.load_pipeline = Stub().load_pipeline
    main()
