"""Scores that the benchmarks' own toolkits and pycocotools gave on the same files."""

from dataclasses import replace

import pytest

from stdnet_d2.data import load_dataset, read_results
from stdnet_d2.evaluation import score


@pytest.fixture(scope="module")
def score_spotnet(shared_data):
    dataset = load_dataset(shared_data / "uavdt")
    results = read_results(shared_data / "uavdt-spotnet", dataset)

    def run(protocol, names=None):
        found = {name: results[name] for name in names or results}
        videos = tuple(video for video in dataset.videos if video.name in found)
        return score(replace(dataset, videos=videos), found, protocol, class_agnostic=True)

    return run


@pytest.mark.parametrize(
    ("names", "ap"), [(None, 68.9697), (["M0203"], 90.0597), (["M0601"], 13.1534)]
)
def test_uavdt_toolkit(score_spotnet, names, ap):
    assert score_spotnet("uavdt", names)["AP"] == pytest.approx(ap, abs=1e-4)


def test_pycocotools_on_uavdt(score_spotnet):
    expected = {"AP": 52.0545, "AP50": 79.0964, "APxs": 7.9553, "AP50xs": 20.7132}
    scores = score_spotnet("coco")
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-4)


def test_visdrone_toolkit(shared_data):
    expected = {"AP": 29.7065, "AP50": 47.8677, "AP75": 33.7797}
    expected |= {"AR1": 6.6601, "AR10": 41.1393, "AR100": 45.9686, "AR500": 45.9686}
    folder = shared_data / "visdrone-scoring"
    dataset = load_dataset(folder)
    scores = score(dataset, read_results(folder / "results", dataset), "visdrone")
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-4)
