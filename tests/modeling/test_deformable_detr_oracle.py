"""The single-frame base against `transformers`' Deformable DETR, with the same weights."""

import re

import torch
from transformers import DeformableDetrConfig, DeformableDetrForObjectDetection, ResNetConfig

from stdnet_d2.modeling.lstt.window import Frame

RENAMES = [
    (r"^model\.", ""),
    (r"backbone\.model\.embedder\.embedder", "backbone.stem.conv1"),
    (r"backbone\.model\.encoder\.stages\.(\d)\.layers", lambda m: f"backbone.res{int(m[1]) + 2}"),
    (r"\.layer\.(\d)", lambda m: f".conv{int(m[1]) + 1}"),
    (r"\.convolution", ""),
    (r"\.normalization", ".norm"),
    (r"^input_proj", "encoder.projections"),
    (r"^level_embed", "encoder.level_embedding"),
    (r"^query_position_embeddings\.weight", "learned_queries.embedding"),
    (r"^reference_points", "learned_queries.point"),
    (r"(encoder\.layers\.\d)\.self_attn", r"\1.attention"),
    (r"encoder_attn", "attention"),
    (r"self_attn\.o_proj", "self_attention.attention.out_proj"),
    (r"self_attn", "self_attention"),
    (r"final_layer_norm", "feed_forward_norm"),
    (r"_layer_norm", "_norm"),
    (r"sampling_offsets", "offsets"),
    (r"attention_weights", "weights"),
    (r"(value|output)_proj", r"\1"),
    (r"mlp\.fc(\d)", lambda m: f"feed_forward.{2 * int(m[1]) - 2}"),
    (r"^class_embed\.(\d)", r"decoder.layers.\1.head.classify"),
    (
        r".*bbox_embed\.(\d)\.layers\.(\d)",
        lambda m: f"decoder.layers.{m[1]}.head.regress.{2 * int(m[2])}",
    ),
]


def in_our_names(theirs):
    weights = {}
    for name, value in theirs.items():
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        weights[name] = value
    for name in [name for name in weights if ".q_proj." in name]:
        parts = [weights.pop(name.replace("q_proj", f"{letter}_proj")) for letter in "qkv"]
        weights[name.replace("q_proj.", "attention.in_proj_")] = torch.cat(parts)
    return weights


def test_the_resnet_50_base_agrees_to_1e_4(build):
    backbone = ResNetConfig(out_features=["stage2", "stage3", "stage4"])
    config = DeformableDetrConfig(backbone_config=backbone, num_labels=2, with_box_refine=True)
    oracle = DeformableDetrForObjectDetection(config).eval()
    with torch.no_grad():
        for parameter in oracle.parameters():  # many start at zero, which would hide a fault
            parameter.add_(torch.randn_like(parameter) * 0.01)
    model = build("UAVDT/lstt_R50_images.yaml")[0].eval()
    model.load_state_dict(in_our_names(oracle.state_dict()))

    image = torch.randint(256, (3, 135, 202), dtype=torch.uint8)
    with torch.no_grad():
        expected = oracle(model.normalizer([image]))
        found = model.decode(Frame(image))[0][-1]
    assert expected.logits.std(1).min() > 1e-2
    torch.testing.assert_close(found.logits, expected.logits, atol=1e-4, rtol=0)
    torch.testing.assert_close(found.boxes, expected.pred_boxes, atol=1e-4, rtol=0)
