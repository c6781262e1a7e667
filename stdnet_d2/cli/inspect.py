"""`stdnet-d2 inspect`: what a dataset holds, before training on it."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..data import XS_AREA, Dataset, load_dataset
from ..data.inspection import describe, without_unreadable_frames
from ..data.label_faults import FAULTS
from ..errors import InputError
from ..files import atomic_path

_BAR = 40  # characters
_PRINTED_EXAMPLES = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dataset", metavar="DATASET", help="a dataset's name, folder, label file or zip"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the findings here too")
    parser.add_argument(
        "--sheet",
        type=Path,
        default=Path("output/contact_sheet.png"),
        metavar="FILE",
        help="the .png or .jpg file for the contact sheet of labelled crops (default: %(default)s)",
    )
    parser.add_argument("--no-sheet", action="store_true", help="draw no contact sheet")
    parser.add_argument(
        "--region-size",
        type=int,
        default=32,
        metavar="PX",
        help="count the objects with a side above this as too large (default: %(default)s)",
    )
    parser.add_argument(
        "--anchors",
        type=int,
        default=6,
        metavar="N",
        help="how many anchors to suggest (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    if args.region_size < 4 or args.region_size % 4:
        raise InputError(f"--region-size {args.region_size}: must be a positive multiple of 4")
    if not 1 <= args.anchors <= 64:
        raise InputError(f"--anchors {args.anchors}: must be from 1 to 64")
    if args.sheet.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"--sheet {args.sheet}: must end in .png or .jpg")
    dataset, unreadable = without_unreadable_frames(load_dataset(args.dataset))
    findings = describe(dataset, args.region_size, args.anchors) | {"unreadable": unreadable}
    for section in (_counts, _sizes, _suggestions, _faults):
        print("\n".join(section(findings)), end="\n\n")
    if args.json:
        with atomic_path(args.json) as scratch:
            scratch.write_text(json.dumps(findings, indent=2) + "\n")
    if not args.no_sheet:
        print(f"Contact sheet: {_save_sheet(dataset, args.sheet)}")


def _save_sheet(dataset: Dataset, path: Path) -> str:
    import cv2

    from ..reports.contact_sheet import contact_sheet

    if (sheet := contact_sheet(dataset)) is None:
        return "none, since no box has a frame to show"
    with atomic_path(path) as scratch:
        scratch.write_bytes(cv2.imencode(path.suffix, sheet)[1].tobytes())
    return str(path)


def _share(count: int, findings: dict[str, Any]) -> str:
    return f"{count:,} ({count / max(findings['boxes'], 1):.1%})"


def _counts(findings: dict[str, Any]) -> Iterator[str]:
    sizes = sorted(findings["frame_sizes"], key=findings["frame_sizes"].get, reverse=True)
    shown_sizes = ", ".join(sizes[:3]) + (f" and {len(sizes) - 3} more" if sizes[3:] else "")
    videos = f"{findings['videos']:,}"
    if absent := findings["videos_without_frames"]:
        videos += f"; {absent:,} without frames, whose length is taken from the labels"
    most, region = findings["most_boxes_in_a_frame"], findings["region_size"]
    rows = {
        "videos": videos,
        "frames": f"{findings['frames']:,}; {findings['labelled_frames']:,} labelled, "
        f"{findings['frames_with_boxes']:,} with boxes",
        "frame size": shown_sizes or "unknown",
        "boxes": f"{findings['boxes']:,}; at most {most:,} in a frame",
        "xs": f"{_share(findings['xs_boxes'], findings)} with an area up to {XS_AREA} px²",
        "too large": f"{_share(findings['too_large_boxes'], findings)} for a {region} px region",
        "ignore regions": f"{findings['ignore_regions']:,}",
    }
    yield f"{findings['dataset']} ({findings['layout']} layout)"
    yield from (f"  {name:<16}{text}" for name, text in rows.items())
    yield "\nBoxes by class"
    yield from (f"  {name:<15} {_share(n, findings)}" for name, n in findings["classes"].items())


def _sizes(findings: dict[str, Any]) -> Iterator[str]:
    yield "Boxes by size (square root of the area, px)"
    tallest, lower = max(1, *(size["boxes"] for size in findings["size_histogram"])), 0
    for size in findings["size_histogram"]:
        span = f"{lower}-{size['up_to']}" if size["up_to"] else f"over {lower}"
        bar = "#" * round(_BAR * size["boxes"] / tallest)
        yield f"  {span:>7} {size['boxes']:>10,}  {bar}".rstrip()
        lower = size["up_to"]


def _suggestions(findings: dict[str, Any]) -> Iterator[str]:
    if not (suggested := findings["suggested"]):
        yield "No suggested settings: there are no objects small enough for a region."
        return
    left_out = _share(suggested["too_large_boxes"], findings)
    yield f"Suggested settings, which leave {left_out} of the boxes too large"
    yield f"  MODEL.STDNET.REGION_SIZE {suggested['region_size']}"
    yield f'  MODEL.STDNET.ANCHOR_SIZES "{suggested["anchor_sizes"]}"'


def _faults(findings: dict[str, Any]) -> Iterator[str]:
    yield "Label faults (frames count from 1)"
    for kind, fault in findings["faults"].items():
        count = "unchecked" if fault["boxes"] is None else f"{fault['boxes']:,}"
        yield f"  {count:>9} {FAULTS[kind]}"
        for example in fault["examples"][:_PRINTED_EXAMPLES]:
            box = ",".join(f"{value:g}" for value in example["box"])
            yield f"{'':14}{example['video']}, frame {example['frame']}: {box}"
    yield from (f"  unreadable: {reason}" for reason in findings["unreadable"])
    if misfits := findings["misfits"]:
        yield "\nLabels that do not fit their footage, which train and evaluate refuse"
        yield from (f"  {misfit}" for misfit in misfits)
