"""LSTT's fast paths give the plain result, and never make the host wait for a GPU."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode

from stdnet_d2.modeling.lstt.layers import DeformableAttention, Width
from stdnet_d2.modeling.lstt.packed_linear import PackedLinear
from stdnet_d2.modeling.lstt.pyramid import Pyramid, sine_encoding
from stdnet_d2.modeling.lstt.window import Frame, LongTermFrame, Window
from stdnet_d2.modeling.tuning import tune_for_inference
from stdnet_d2.ops import backend, plain_forms

SHAPES = (31, 40), (5, 7)


def pyramid(channels):
    return Pyramid(torch.randn(2, sum(h * w for h, w in SHAPES), channels), SHAPES, torch.ones(4))


def test_cell_encodings_are_those_of_the_cells_centres():
    memory = pyramid(16)
    assert torch.equal(memory.cell_encodings(), sine_encoding(memory.cell_boxes()[:, :2], 16))


@pytest.mark.parametrize("coordinates", [2, 4], ids=["points", "boxes"])
def test_few_queries_sample_before_projecting_with_the_same_result(coordinates):
    attention, memory = DeformableAttention(Width(16, 16, 2, 2, 3, 0.0)), pyramid(16)
    inputs = torch.randn(2, 9, 16), torch.rand(2, 9, coordinates) * 1.2 - 0.1, memory
    for parameter in attention.parameters():
        parameter.data += torch.randn_like(parameter) * 0.2
    expected = attention.train()(*inputs)
    attention.value.register_forward_hook(lambda *_: pytest.fail("it projected every cell"))
    torch.testing.assert_close(attention.eval()(*inputs), expected)


@torch.no_grad()
def test_the_tuned_resnet_50_model_agrees_with_plain_pytorch_to_1e_4(build):
    layers = "MODEL.LSTT.ENCODER_LAYERS", 1, "MODEL.LSTT.DECODER_LAYERS", 2
    model = build("UAVDT/lstt_R50.yaml", *layers)[0].eval()
    for parameter in model.parameters():
        parameter += torch.randn_like(parameter) * 0.01
    tuned = tune_for_inference(model, "fp32")
    assert (PackedLinear in map(type, tuned.modules())) == backend.uses_onednn(parameter)
    image = torch.randint(256, (3, 203, 250), dtype=torch.uint8)

    def predict(model):
        frame = Frame(memory=model.encode([image]))
        assert frame.memory.cells.shape[1] > 1024  # enough for the packed layers
        long = model._spatial_queries(frame.memory)
        return model.decode(frame, [frame] * 2, [[1, -2]], [long])[0][-1]

    with plain_forms():
        expected = predict(model)
    torch.testing.assert_close(predict(tuned), expected, atol=1e-4, rtol=0)


class NoBlockingUploads(TorchFunctionMode):
    """Making a tensor from Python numbers right on a GPU waits for all queued work."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        assert function is not torch.Tensor.new_tensor
        if function in (torch.tensor, torch.as_tensor):
            assert kwargs.get("device", "cpu") == "cpu"
        return function(*args, **kwargs)


def two_frames_to_rows(model):
    images = torch.zeros(2, 3, 48, 64, dtype=torch.uint8)
    past, now = map(Frame, images)
    far = [LongTermFrame(past)] * 2
    return model.best_detections(Window(now, LongTermFrame(now), [past] * 2, [-1, -2], far))


@pytest.mark.parametrize("selection", [True, False], ids=["selected", "learned"])
@torch.no_grad()
def test_a_frame_has_fixed_shapes_and_reads_no_value(build, monkeypatch, selection):
    model, cfg = build("lstt_lite.yaml", "MODEL.LSTT.QUERY_SELECTION", selection)
    monkeypatch.setattr(backend, "triton_runs_on", lambda device: True)
    # Fake tensors hold no values, so `.item()` and boolean masks fail on them.
    with FakeTensorMode(allow_non_fake_inputs=True), NoBlockingUploads():
        rows = two_frames_to_rows(model.eval())
    queries = cfg.MODEL.LSTT.NUM_QUERIES if not selection else 6 * 8 + 3 * 4
    assert rows.shape == (min(queries, cfg.TEST.DETECTIONS_PER_IMAGE), 6)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@torch.no_grad()
def test_a_frame_never_waits_for_the_gpu(build):
    model = tune_for_inference(build("lstt_lite.yaml", "MODEL.DEVICE", "cuda")[0].eval())
    two_frames_to_rows(model)  # compiles the kernels
    torch.cuda.set_sync_debug_mode("error")
    try:
        two_frames_to_rows(model)
    finally:
        torch.cuda.set_sync_debug_mode("default")
