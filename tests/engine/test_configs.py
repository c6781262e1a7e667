import random

import pytest
import torch
import yaml
from torch import nn

from stdnet_d2.config import CONFIGS, default_config, load_config
from stdnet_d2.config.loading import restore_config
from stdnet_d2.engine.checkpoints.checkpointer import stored_config
from stdnet_d2.engine.optimizer import build_optimizer
from stdnet_d2.errors import InputError

ALIAS_BOMB = "a0: &a0 {k: v}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 40)}]}}\n" for n in range(6)
)


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, *overrides, **others):
        for name, content in {"top": text, **others}.items():
            (tmp_path / f"{name}.yaml").write_text(content)
        return load_config(tmp_path / "top.yaml", overrides)

    return write_and_load


def test_our_configs_read_as_detectron2_reads_them():
    for path in CONFIGS.glob("*/*.yaml"):
        if not path.name.startswith("Base"):
            expected = default_config()
            expected.merge_from_file(str(path))
            assert load_config(path) == expected, path


def test_a_dumped_config_reads_back(load):
    cfg = load("_BASE_: stdnet_st_lite.yaml", "OUTPUT_DIR", "2024", "SOLVER.BASE_LR", "1")
    assert (cfg.OUTPUT_DIR, cfg.SOLVER.BASE_LR, cfg.SOLVER.OPTIMIZER) == ("2024", 1.0, "AdamW")
    assert yaml.safe_load(load(cfg.dump()).dump()) == yaml.safe_load(cfg.dump())


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("SOLVER.MAX_ITERS", "SOLVER.MAX_ITER"),
        ("MODEL.WEIGHT", "MODEL.WEIGHTS"),
        ("SOLVR.BASE_LR", "SOLVER.BASE_LR"),
        ("base_lr", "SOLVER.BASE_LR"),
    ],
)
def test_a_misspelt_key_gets_a_suggestion(load, key, meant):
    nested = "1"
    for part in reversed(key.split(".")):
        nested = f"{{{part}: {nested}}}"
    for arguments in [nested], ["", key, "1"]:
        with pytest.raises(InputError, match=rf"{key}: no such config key; did you mean {meant}\?"):
            load(*arguments)


REFUSED = {
    "_BASE_ loops": "_BASE_: top.yaml",
    "over 64 files": f"_BASE_: [{'Base-ST.yaml, ' * 70}]",
    "are not fetched": "_BASE_: http://127.0.0.1:0/a.yaml",
    "no such config file": "_BASE_: .",
    "could not determine a constructor": "SEED: !!python/name:os.getcwd",
    "aliases expand": ALIAS_BOMB,
    "aliases expand to over": "SEED: &a [*a]",
    "nested too deeply": "SEED: " + "[" * 600,
    "up to 256,000 characters": "#" * 300_000,
    "up to 20,000 characters": "SEED: 1" + ":1" * 20_000,
    "there twice": "SOLVER: {MAX_ITER: 1}\nSOLVER: {BASE_LR: 0.1}",
    "is a mapping": "[1]",
    "SOLVER: no such config key": "SOLVER: 1",
    "SEED takes": "SEED: __import__('os').getpid()",
    "MAX_ITER takes": f"SOLVER: {{MAX_ITER: '{'-' * 10_000}1'}}",
    "STEPS takes": "SOLVER: {STEPS: '({[]: 1},)'}",
    "PIXEL_MEAN takes": "MODEL: {PIXEL_MEAN: [a, b, c]}",
    "BASE_LR takes": "SOLVER: {BASE_LR: .nan}",
    "WEIGHTS takes": "MODEL: {WEIGHTS: }",
    "may be up to 100": "MODEL: {RESNETS: {STAGE_BLOCKS: [1, 1000000000, 1, 1]}}",
    "may be up to 8,192": "MODEL: {LSTT: {HIDDEN: 99999}}",
    "choose cpu or cuda": "MODEL: {DEVICE: gpu}",
    "'mps'; choose cpu": "MODEL: {DEVICE: mps}",
    "NORM is 'bn'": "MODEL: {RESNETS: {NORM: bn}}",
    "WARMUP_METHOD is": "SOLVER: {WARMUP_METHOD: Linear}",
    "BASE_LR must be at least 0": "SOLVER: {BASE_LR: -1}",
    "PER_VIDEO must be at least 0": "TEST: {MAX_FRAMES_PER_VIDEO: -1}",
    "THRESHOLD must be at least 0, up to 1": "TEST: {SCORE_THRESHOLD: 50}",
    "takes pairs": "SOLVER: {LR_FACTORS: [1, 2]}",
    "need 4 or more": "MODEL: {META_ARCHITECTURE: STDnet, RESNETS: {STAGE_BLOCKS: [1]}}",
    "at least 1": "SOLVER: {CHECKPOINT_PERIOD: 0}",
    "choose from .*STDnet": "MODEL: {META_ARCHITECTURE: STDNet}",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_config_is_refused_with_its_cause(load, message):
    with pytest.raises(InputError, match=message):
        load(REFUSED[message])


@pytest.mark.parametrize(
    ("key", "base"),
    [
        ("MODEL.WEIGHTS", "MODEL: {WEIGHTS: 'http://127.0.0.1:0/a.pth'}"),
        ("OUTPUT_DIR", "OUTPUT_DIR: /somewhere"),
        ("OUTPUT_DIR", "OUTPUT_DIR: output/../../somewhere"),
    ],
)
def test_a_base_chooses_no_download_and_no_outside_folder(load, key, base):
    with pytest.raises(InputError, match=f"a _BASE_ may not set {key}"):
        load("_BASE_: base.yaml", base=base)
    load("_BASE_: base.yaml", key, "mine")
    load(base)


def test_a_checkpoint_may_have_unknown_keys_of_detectron2_but_not_of_ours():
    assert restore_config("SOLVER: {NEW_SWITCH: true}").SOLVER.NEW_SWITCH
    for clash in "SOLVER: 1", "SEED: {A: 1}", "MINE: 2020-01-01":
        with pytest.raises(InputError, match="no key that a config can have"):
            restore_config(clash)
    with pytest.raises(InputError, match="NEW_SWITCH is from a later version"):
        restore_config("MODEL: {STDNET: {NEW_SWITCH: true}}")


@pytest.mark.parametrize(("optimizer", "part"), [("AdamW", "bakbone"), ("SGD", "backbone")])
def test_a_learning_rate_factor_that_would_not_apply_is_refused(load, optimizer, part):
    cfg = load(f"SOLVER: {{OPTIMIZER: {optimizer}, LR_FACTORS: [[{part}, 0.1]]}}")
    with pytest.raises(InputError, match="LR_FACTORS"):
        build_optimizer(cfg, nn.ModuleDict({"backbone": nn.Linear(1, 1)}))


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW"])
@pytest.mark.parametrize(
    ("kind", "expected"),
    [("value", [1, 1, 1]), ("norm", [0.6, 0.8, 1]), ("full_model", [3 / 13, 4 / 13, 12 / 13])],
)
def test_each_kind_of_clipping(load, optimizer, kind, expected):
    clipping = f"CLIP_GRADIENTS: {{ENABLED: true, CLIP_TYPE: {kind}}}"
    layer = nn.Linear(2, 1)
    layer.weight.grad, layer.bias.grad = torch.tensor([[3.0, 4.0]]), torch.tensor([12.0])
    build_optimizer(load(f"SOLVER: {{OPTIMIZER: {optimizer}, {clipping}}}"), layer).step()
    assert [*layer.weight.grad[0], *layer.bias.grad] == pytest.approx(expected, abs=1e-5)


def test_an_earlier_releases_adamw_keeps_its_clipping(fixed_weights):
    assert stored_config(fixed_weights).SOLVER.CLIP_GRADIENTS.CLIP_TYPE == "full_model"
    cfg = default_config()
    cfg.SOLVER.OPTIMIZER = "AdamW"
    assert restore_config(cfg.dump()).SOLVER.CLIP_GRADIENTS.CLIP_TYPE == "value"


def test_a_factor_applies_to_any_part_of_a_name_and_the_first_match_holds(load):
    cfg = load("SOLVER: {OPTIMIZER: AdamW, BASE_LR: 1, LR_FACTORS: [[point, 0.1], [head, 0.5]]}")
    head = nn.ModuleDict({name: nn.Linear(1, 1, bias=False) for name in ("point", "points")})
    groups = build_optimizer(cfg, nn.ModuleDict({"head": head})).param_groups
    assert [group["lr"] for group in groups] == [0.1, 0.5]


def test_mangled_configs_load_or_are_refused(load):
    rng, text = random.Random(0), (CONFIGS / "Base-Video.yaml").read_text()
    scraps = [*"[]{}:&*!'\"\n -\0", "!!int ", "!!set ", "!!bool ", "<<: ", "2020-13-01", "? "]
    for _ in range(150):
        at = rng.randrange(len(text))
        try:
            load(text[:at] + rng.choice(scraps) + text[at + rng.randrange(8) :])
        except InputError as error:
            assert str(error)
