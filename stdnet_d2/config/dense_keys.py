"""The keys of STDnetDense and of its training samples."""

from detectron2.config import CfgNode


def takes_planes(cfg: CfgNode) -> bool:
    architecture = cfg.MODEL.META_ARCHITECTURE
    return architecture == "STDnetDense" or (architecture == "LSTT" and cfg.MODEL.LSTT.PLANES)


def add_dense_keys(cfg: CfgNode) -> None:
    dense = cfg.MODEL.DENSE = CfgNode()
    # How many frames away each reference frame lies, rising.
    dense.DISTANCES = [1, 2, 5, 12, 60]
    # The backbone's widths at strides 2, 4, 8 and 16.
    dense.CHANNELS = [16, 32, 48, 64]

    samples = cfg.INPUT.DENSE = CfgNode()
    # The share of training samples that are generated scenes. The rest come from DATASETS.TRAIN.
    samples.GENERATED_FRACTION = 0.0
    # A factor on the scores that they teach. Under 1, labelled objects rank above all others.
    samples.GENERATED_SCORE = 1.0
    # The share of real samples into which generated objects are painted. Above 0, real frames
    # also serve as the ground of generated scenes.
    samples.PAINTED_FRACTION = 0.0
    # The share of real samples that get more noise, blur and compression, or another palette.
    samples.DEGRADED_FRACTION = 0.0
    # The share of real samples that are zoomed, and by up to which factor, in or out.
    samples.ZOOMED_FRACTION = 0.5
    samples.ZOOM = 1.4
    # The score taught for a real object that does not move. Under 1, what stands and what is
    # large rank below small things that move, as in generated scenes.
    samples.STANDING_SCORE = 1.0
    # Shrink real boxes onto their objects, for data whose labels are loose in varying degrees.
    samples.TIGHT_BOXES = False
    # The share of the time that goes into new samples. Steps draw on the latest ones.
    samples.LOADING_SHARE = 0.15
    # Also turn samples upside down and on their side.
    samples.ANY_ORIENTATION = False
    # Also swap dark for bright, and each colour for any other.
    samples.ANY_COLOUR = False
