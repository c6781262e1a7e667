"""What each of the private oneDNN calls gains on a CPU: CPU time a frame, on one thread."""

import argparse
import time
from unittest.mock import patch

import torch
from detectron2.modeling import build_model
from tabulate import tabulate

from stdnet_d2 import load_config
from stdnet_d2.host import prepare_process
from stdnet_d2.modeling import tuning

MODELS = {
    "STDnet++ R50, 20 regions": """USC-GRAD-STDdb/stdnet_pp.yaml MODEL.STDNET.MAX_REGIONS 20
        MODEL.STDNET.REGION_SCORE_THRESH -1.0 MODEL.RPN.POST_NMS_TOPK_TEST 20""",
    "Deformable DETR R50": "UAVDT/lstt_R50_images.yaml",
}


def forms(model: torch.nn.Module) -> dict[str, torch.nn.Module]:
    found = {}
    for precision in ["fp32", "bf16"][: 1 + tuning.has_native_bf16(torch.device("cpu"))]:
        with patch.object(tuning, "uses_onednn", lambda _: False):
            found[f"{precision}, public calls"] = tuning.tune_for_inference(model, precision)
        with patch.object(tuning, "pack_linear_layers", lambda _: None):
            found[f"{precision}, + convolutions"] = tuning.tune_for_inference(model, precision)
        if precision == "fp32":
            found["fp32, + linear layers"] = tuning.tune_for_inference(model, precision)
    return found


@torch.no_grad()
def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    prepare_process()
    torch.set_num_threads(1)
    inputs, rows = [{"image": torch.randint(256, (3, 288, 512), dtype=torch.uint8)}], []
    for name, words in MODELS.items():
        config, *settings = words.split()
        models = forms(build_model(load_config(config, [*settings, "MODEL.DEVICE", "cpu"])).eval())
        best = dict.fromkeys(models, float("inf"))
        for form, model in [*models.items()] * 6:  # in turns, so that all meet the same load
            start = time.process_time()
            model(inputs)
            best[form] = min(best[form], 1000 * (time.process_time() - start))
        rows.append({"ms at 512×288": name, **best})
    print(tabulate(rows, "keys", "github", floatfmt=".0f"))


if __name__ == "__main__":
    main()
