"""Reading saved detections, whatever their format and whoever made them."""

from collections.abc import Iterator
from pathlib import Path

from ...errors import InputError
from ...structures import BoxTable, Dataset, Results
from ...video.frame_files import subfolders
from ..class_names import match_by_number, renumbered
from ..formats import visdrone
from ..parsing.archives import unpacked
from ..parsing.folders import files, find, spelled_like
from ..parsing.text import read_class_names
from . import coco, cvat, rows, yolo
from .notes import Note, read_note
from .pairing import in_videos_of
from .torn import whole_entries

_CLASS_LISTS = ("classes.txt", "labels.txt")
_NOT_RESULTS = {*_CLASS_LISTS, "license.txt", "log.txt", "readme.txt"}


class SavedResults(Results):
    notes: dict[str, Note]  # by video


def read_results(path: Path | str, dataset: Dataset | None = None) -> SavedResults:
    """The detections of each video, from one file or a folder of them.

    `dataset` supplies what some formats leave out: COCO's image and category ids, and the frame
    size for YOLO. Named classes are put in its order, and those that it lacks after its last.
    """
    with unpacked(Path(path)) as place:
        results = _joined(place, dataset)
    if not results:
        raise InputError(f"{path}: holds no results (.txt, .csv, .json, .xml or YOLO folders)")
    return results


def _joined(path: Path, dataset: Dataset | None) -> SavedResults:
    known = dataset.classes if dataset else ()
    classes, detector_classes = list(known), dict[str, None]()
    tables: dict[str, BoxTable] = {}
    sources: dict[str, Path] = {}
    notes = {}
    for source, part in _read_all(path, dataset):
        names = () if match_by_number(part.classes, known) else part.classes
        detector_classes |= dict.fromkeys(part.classes)
        note = read_note(source)
        for name, table in part.items():
            if sources.setdefault(name, source) != source:
                raise InputError(f"{source}: {sources[name]} has results for {name!r} too")
            if names:
                table = renumbered(table, names, classes)
            elif dataset and dataset.layout == "visdrone":
                table = visdrone.without_unscored(table)
            tables[name], notes[name] = table, note
    if dataset:
        videos = {video.name for video in dataset.videos}
        tables, notes = spelled_like(tables, videos), spelled_like(notes, videos)
        tables = in_videos_of(dataset, tables)
    results = SavedResults(tables)
    if detector_classes:
        results.classes, results.detector_classes = tuple(classes), tuple(detector_classes)
    results.notes = notes = {name: note for name, note in notes.items() if name in results}
    results.sizes = {name: note.size for name, note in notes.items() if note.size}
    results.fps = {name: note.fps for name, note in notes.items() if note.fps}
    results.thresholds = {name: note.threshold for name, note in notes.items() if note.threshold}
    return results


def _read_all(path: Path, dataset: Dataset | None) -> Iterator[tuple[Path, Results]]:
    """Each file or YOLO folder with its detections, whose class ids index its own names."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    videos = {video.name: video for video in dataset.videos} if dataset else {}

    def is_result(file: Path) -> bool:
        return (
            file.name.lower() not in _NOT_RESULTS
            or file.stem in videos
            or bool(read_note(file).classes)
        )

    lists = (find(path if path.is_dir() else path.parent, name) for name in _CLASS_LISTS)
    class_list = next((file for file in lists if file.is_file() and not is_result(file)), None)
    listed_classes = read_class_names(class_list) if class_list else ()

    def named(source: Path, tables: dict[str, BoxTable]) -> tuple[Path, Results]:
        return source, Results(tables, read_note(source).classes or listed_classes)

    def yolo_folder(folder: Path) -> tuple[Path, Results]:
        name, note = folder.resolve().name, read_note(folder)
        if note.size or name in videos or name != "labels":
            return named(folder, {name: yolo.read_video(folder, videos.get(name), note)})
        paths = list(filter(is_result, files(folder, ".txt")))
        return named(folder, yolo.read_predictions(paths, dataset))

    listed = list(filter(is_result, files(path, ".txt", ".csv", ".json", ".xml")))
    if yolo.holds_fractions(texts := [file for file in listed if file.suffix.lower() == ".txt"]):
        is_one_video = path.resolve().name in videos or read_note(path).size
        yield (
            yolo_folder(path)
            if is_one_video
            else named(path, yolo.read_predictions(texts, dataset))
        )
        return
    has_list = False
    for file in listed if path.is_dir() else [path]:
        if file.suffix.lower() == ".xml":
            yield file, cvat.read(file)
        elif file.suffix.lower() != ".json":
            zero_is_region = dataset is None or dataset.layout == "visdrone"
            yield named(file, {file.stem: rows.read(file, zero_is_region)})
        # A JSON object among the results is something else, such as their saved scores.
        elif not isinstance(entries := whole_entries(file), dict) or file == path:
            has_list = True
            yield file, coco.read(file, entries, dataset, read_note(file).classes)
    if all(file.suffix.lower() == ".json" for file in listed):
        folders = filter(yolo.is_result_folder, subfolders(path))
        # Ultralytics' validation saves the same boxes both ways.
        yield from (yolo_folder(f) for f in folders if not (has_list and f.name == "labels"))
