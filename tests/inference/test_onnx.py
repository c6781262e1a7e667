"""ONNX files against the PyTorch models that they were written from."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import stdnet_d2
from stdnet_d2.cli import main
from stdnet_d2.data.planes import in_squares
from stdnet_d2.data.scenes import Chance, Scene
from stdnet_d2.engine.data.dense.generated import generated_sample
from stdnet_d2.errors import InputError
from stdnet_d2.inference import dense_detector, load_pipeline, runtimes
from stdnet_d2.inference.onnx_file import OnnxFile
from stdnet_d2.inference.runtimes import load_graph
from stdnet_d2.model_zoo import find_onnx, zoo_names
from stdnet_d2.structures import BoxTable
from stdnet_d2.video.video_writer import video_writer

FP32 = "TEST.PRECISION", "fp32"
# Plain layers, with no quantisation and no shape that depends on the data.
PORTABLE = "Add Cast Concat Constant Conv Div Identity Relu Resize Sub Transpose"


@pytest.fixture(scope="module")
def frames():
    scene, rng = Scene(Chance(3), (150, 100)), np.random.default_rng(0)
    specks = (rng.random((15, 100, 150, 1)) < 0.01).astype(np.uint8) * 255
    return [scene.film(time)[0] | specks[time] for time in range(15)]


@pytest.fixture(scope="module")
def lite(fixed_weights, tmp_path_factory):
    path = tmp_path_factory.mktemp("lite") / "lite.onnx"
    main(["export", "--model", str(fixed_weights), "--output", str(path)])
    return fixed_weights, path


def detect(pipeline, frames, live=False):
    results = pipeline.run(enumerate(frames), live=live, fps=30)
    return BoxTable.concat([result.boxes for result in results])


def assert_same_boxes(found, expected):
    assert len(found) == len(expected) > 5
    found, expected = (
        t[np.lexsort((t.score.round(3), *t.xywh.round().T))] for t in (found, expected)
    )
    np.testing.assert_allclose(found.xywh, expected.xywh, atol=0.02)
    np.testing.assert_allclose(found.score, expected.score, atol=1e-3)
    np.testing.assert_array_equal(found.class_id, expected.class_id)


def rewritten(path, folder, metadata):
    model = onnx.load(path)
    old = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata(old))
    onnx.save(model, folder / "changed.onnx")
    return folder / "changed.onnx"


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("kind", ["lite", "dense"])
def test_a_file_gives_its_checkpoints_settings_and_boxes(request, frames, film, kind, runtime):
    checkpoint, path = request.getfixturevalue(kind)
    frames = frames if kind == "dense" else film(10)
    options = {"settings": FP32, "link": False, "scale": 1.25}
    plain = load_pipeline(checkpoint, runtime="torch", **options)
    exported = load_pipeline(path, runtime=runtime, **options)
    assert exported.settings == plain.settings
    assert_same_boxes(detect(exported, frames), detect(plain, frames))


def test_a_file_without_a_format_version_still_detects_and_tracks(lite, film, tmp_path):
    first_keys = "classes", "color_format", "motion_lags"
    path = rewritten(lite[1], tmp_path, lambda old: {key: old[key] for key in first_keys})
    found = detect(load_pipeline(path), film(12))
    assert_same_boxes(found, detect(load_pipeline(lite[1]), film(12)))
    assert found.track.max() == 1


def test_graphs_hold_only_portable_operators(lite, dense):
    assert {node.op_type for node in onnx.load(dense[1]).graph.node} <= set(PORTABLE.split())
    nodes = onnx.load(lite[1]).graph.node
    assert not [node for node in nodes if node.domain or "Linear" in node.op_type]


def test_the_int8_form_follows_the_floats_and_cannot_saturate(dense):
    file = OnnxFile.read(dense[1])
    distances = file.settings.plane_distances
    planes = np.stack([generated_sample(Chance(9 + i), 96, distances).planes for i in range(4)])
    (floats,) = load_graph(file.graph, None, None, 1)(planes)
    squares = np.stack([in_squares(frame, file.int8.block) for frame in planes])
    (whole,) = load_graph(file.int8.graph, None, None, 1)(squares)
    errors = (whole - floats).std((0, 1, 2)) / floats.std((0, 1, 2))
    assert errors.min() > 0 and errors.max() < 0.15

    graph = onnx.load_from_string(file.int8.graph).graph
    assert not {node.op_type for node in graph.node} & {"Conv", "QuantizeLinear", "Cast"}
    tensors = map(onnx.numpy_helper.to_array, graph.initializer)
    largest = max(abs(tensor.astype(int)).max() for tensor in tensors if tensor.dtype == np.int8)
    assert 2 * 255 * largest < 2**15


@pytest.mark.parametrize("on_gpu", [False, True])
def test_threads_batches_and_strips_change_no_box(dense, frames, monkeypatch, on_gpu):
    settings = "MODEL.ROI_HEADS.SCORE_THRESH_TEST", "0.01"
    pipeline = load_pipeline(dense[1], link=False, settings=settings)
    video = [*frames[:11], *(np.vstack([frame[:, :48]] * 9) for frame in frames[:2])]
    network, side, shapes = pipeline.detector.network, pipeline.detector.side, set()

    def watched(planes, threads):
        shapes.add((len(planes), planes.shape[1] * side))
        return network(planes, threads)

    expected = detect(pipeline, video)
    monkeypatch.setattr(dense_detector, "_PIXELS_AT_ONCE", 10**6 if on_gpu else 20_000)
    detector = dense_detector.DenseDetector(pipeline.settings, watched, on_gpu, side=side)
    found = detect(replace(pipeline, detector=detector), video)
    assert ((8, 112) in shapes) if on_gpu else ((1, 912) not in shapes)
    rows = expected.xywh[expected.frame == 12, 1]
    assert np.histogram(rows, 9, (0, 900))[0].min() > 5, "boxes all the way down a tall frame"
    np.testing.assert_array_equal(found.xywh, expected.xywh)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda old: old | {"format_version": "2"}, "has format 2.*upgrade"),
        (lambda old: {}, "not written by"),
        (lambda old: old | {"classes": "["}, "settings are damaged"),
        (lambda old: old | {"plane_distances": "[1, 2, 5, 12, 99999999]"}, "DISTANCES cannot be"),
        (lambda old: old | {"plane_distances": "[1, 2]"}, "does not fit"),
        (lambda old: old | {"classes": '["bird"]'}, "does not fit"),
    ],
)
def test_other_files_are_refused_by_name(dense, tmp_path, change, message):
    with pytest.raises(InputError, match=f"changed.onnx.*{message}"):
        load_pipeline(rewritten(dense[1], tmp_path, change))


def test_a_cut_file_and_wrong_options_are_refused(dense, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(dense[1].read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cut\.onnx: damaged"):
        load_pipeline(tmp_path / "cut.onnx")
    for options, message in [
        ({"runtime": "torch"}, "checkpoints"),
        ({"runtime": "tensorrt"}, "choose"),
        ({"device": "mps"}, "runs on cpu"),
        ({"device": "cuda", "runtime": "openvino"}, "no GPU"),
        ({"scale": 0}, "above 0"),
    ]:
        with pytest.raises(InputError, match=message):
            load_pipeline(dense[1], **options)


def test_only_lite_models_export_and_never_over_a_checkpoint(tmp_path):
    with pytest.raises(SystemExit, match="LSTT cannot be exported"):
        main(["export", "--model", "lstt_lite", "--output", str(tmp_path / "model.onnx")])
    with pytest.raises(SystemExit, match=r"must end in \.onnx"):
        main(["export", "--output", str(tmp_path / "model.pth")])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("device", "has_card", "expected"),
    [(None, True, 1), ("cuda:0", True, 0), ("cpu", True, None), (None, False, None)],
)
def test_a_gpu_provider_is_taken_where_it_works(monkeypatch, device, has_card, expected):
    cuda = "CUDAExecutionProvider"
    session = SimpleNamespace(get_providers=lambda: [cuda] * has_card)
    monkeypatch.setattr(runtimes._onnxruntime(), "get_available_providers", lambda: [cuda])
    monkeypatch.setattr(runtimes._onnxruntime(), "InferenceSession", lambda *_: session)
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    assert runtimes.choose_gpu(b"", None, device) == expected


def test_on_a_gpu_a_recordings_frames_and_several_cameras_share_batches(dense, frames, monkeypatch):
    cuda, runtime, sizes = "CUDAExecutionProvider", runtimes._onnxruntime(), []

    class SlowCard(runtime.InferenceSession):
        def __init__(self, graph, options, providers):
            super().__init__(graph, options, providers[-1:])

        def get_providers(self):
            return [cuda]

        def run(self, outputs, inputs):
            sizes.append(len(inputs["planes"]))
            time.sleep(0.05)
            return super().run(outputs, inputs)

    options = {"link": False, "settings": FP32}
    on_cpu = load_pipeline(dense[1], device="cpu", **options)
    monkeypatch.setattr(runtime, "get_available_providers", lambda: [cuda])
    monkeypatch.setattr(runtime, "InferenceSession", SlowCard)
    on_gpu = load_pipeline(dense[1], **options)
    recording = detect(on_gpu, frames)
    assert sorted(sizes) == [7, 8]

    videos = [[frame[: 100 - 20 * (n % 2)] for frame in frames[n : n + 5]] for n in range(8)]
    with ThreadPoolExecutor(len(videos)) as pool:
        cameras = list(pool.map(lambda video: detect(on_gpu, video, live=True), videos))
    assert sum(sizes[2:]) == 40 and max(sizes[2:]) > 1

    monkeypatch.undo()
    assert_same_boxes(recording, detect(on_cpu, frames))
    for found, video in zip(cameras, videos, strict=True):
        assert_same_boxes(found, detect(on_cpu, video, live=True))


@pytest.mark.parametrize("name", [name for name in zoo_names() if find_onnx(name)])
def test_the_zoos_onnx_files_hold_their_checkpoints(name, film):
    options = {"settings": FP32, "link": False, "device": "cpu"}
    exported, plain = (load_pipeline(name, runtime=r, **options) for r in (None, "torch"))
    assert exported.settings == plain.settings and not exported.settings.trained_frame_size
    assert_same_boxes(detect(exported, film(12)), detect(plain, film(12)))


def test_a_device_that_only_torch_has_takes_the_zoos_checkpoint(monkeypatch):
    monkeypatch.setattr("stdnet_d2.inference.loading.has_gpu_provider", lambda: False)
    monkeypatch.setattr("stdnet_d2.engine.detector.load_torch_pipeline", lambda *given: given)
    assert load_pipeline(device="cuda:1") == ("stdnet_st_lite", ["MODEL.DEVICE", "cuda:1"])


def test_the_manuals_own_runtime_gives_the_tracks_of_ours(film, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(find_onnx("stdnet_st_lite"), "lite.onnx")
    with video_writer(Path("flight.mp4"), (160, 120), 30) as write:
        for image in film(12):
            write(image)
    *_, expected = stdnet_d2.track("flight.mp4", settings=FP32)
    page = (Path(__file__).parents[2] / "docs/deployment.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[-1], names := {})
    assert names["frame"].ids.tolist() == expected.ids.tolist() != []
    np.testing.assert_allclose(names["frame"].boxes, expected.boxes, atol=0.01)
