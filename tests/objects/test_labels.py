"""Label files, as tools export them and as people break them."""

import argparse
import json

import cv2
import numpy as np
import pytest

from lobula.cli import eval_object, train_object
from lobula.labels.dataset import check_class, labelled_pictures, read_labels
from lobula_models.errors import InputError

HEADER = "image,class,x1,y1,x2,y2\n"
BOX = (19.5, 9.5, 59.5, 39.5)
ROW = "1 0.4 0.5 0.4 0.6"
VOC = (
    "<annotation><filename>a.png</filename><size><width>100</width><height>50</height></size>"
    "<object><name>car</name><difficult>{}</difficult>"
    "<bndbox><xmin>20.5</xmin><ymin>10.5</ymin><xmax>60.5</xmax><ymax>40.5</ymax></bndbox></object></annotation>"
)


def coco(width=100, **note):
    images = [{"id": 7, "file_name": "a.png", "width": width, "height": 50}]
    notes = [{"image_id": 7, "category_id": 3, "bbox": [20, 10, 40, 30], **note}]
    return json.dumps({"images": images, "annotations": notes, "categories": [{"id": 3, "name": "car"}]})


def yolo(row, names="names: [bus, 'car']\n"):
    return {"data.yaml": names, "labels/a.txt": row}


def load(folder, files):
    """The first file is the one that is given."""
    (folder / "images").mkdir()
    cv2.imwrite(str(folder / "images/a.png"), np.zeros((50, 100), np.uint8))
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    given = next(iter(files))
    entries = read_labels(folder / given.partition("/")[0])
    return entries, list(labelled_pictures(entries, "car"))


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": HEADER + "images/a.png,car,19.5,9.5,59.5,39.5\n" * 2},
        {
            "a.csv": "\ufeffsep=;\r\nCars\r\n\r\nImage;Class;X1;Y1;X2;Y2;\r\n"
            "images\\a.png; Car ;19,5;9,5;59,5;39,5;\r\n;;;;;;"
        },
        {
            "a.txt": "filename\twidth\tlabel\txmin\tymin\txmax\tymax\n"
            '"images/a.png"\t100\tcar\t19.5\t9.5\t59.5\t39.5'
        },
        {"a.json": coco()},
        {"Annotations/a.xml": VOC.format(0), "Annotations/._a.xml": "junk"},
        yolo("1 0.4 0.5 0.4 0.6\n0 0.5 0.5 0.1 0.1\n"),
        yolo("1 0.2 0.2 0.6 0.3 0.5 0.8", "path: .\nnames:  # ours\n  0: bus\n  1: car\nnc: 2\n"),
        yolo("1 0.4 0.5 0.4 0.6", "names:\r\n- bus\r\n- car\r\n"),
        yolo("1 0,4 0,5 0,4 0,6"),
        yolo(ROW + " 0.45 0.45 0.55 0.55", "kpt_shape: [2, 2]\nnames: [bus, car]"),
        yolo(ROW + " 0.45 0.45 2", "kpt_shape:\n- 1\n- 3\nnames:\n  [bus,\n  car]"),
        {**yolo(ROW), "requirements.txt": "numpy", "labels/read me.txt": b"caf\xe9", "all.txt": "images/a.png"},
        {"labels/a.txt": "1 0.4 0.5 0.4 0.6", "classes.txt": "bus\ncar\n"},
        {"images/a.txt": "1 0.4 0.5 0.4 0.6", "images/classes.txt": "bus\ncar\n"},
    ],
)
def test_every_format_gives_the_same_box(tmp_path, files):
    _, (picture,) = load(tmp_path, files)

    assert picture.boxes == [pytest.approx(BOX)]


@pytest.mark.parametrize("files", [{"a.json": coco(iscrowd=1)}, {"a.xml": VOC.format(1)}])
def test_crowds_and_difficult_objects_are_ignored(tmp_path, files):
    _, (picture,) = load(tmp_path, files)

    assert (picture.boxes, picture.ignored) == ([], [BOX])


def test_a_row_without_a_box_lists_a_background_picture(tmp_path):
    _, (picture,) = load(tmp_path, {"a.csv": "image,class,x1,y1,x2,y2,group\nimages/a.png,,,,,,field"})

    assert (picture.boxes, picture.group) == ([], "field")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": HEADER + "\nb.png,car,1,1,9,9"}, r"row 3: the picture 'b.png' is not in"),
        ({"a.csv": HEADER + "a.csv,car,1,1,9,9"}, "row 2: cannot decode"),
        ({"a.csv": HEADER + "images/a.png,car,9,1,1,9"}, "row 2: the box is inverted"),
        ({"a.csv": HEADER + "images/a.png,car,1,9,9,9"}, "row 2: the box is empty"),
        ({"a.csv": HEADER + "images/a.png,,1,1,9,9"}, "row 2: the box has no class"),
        ({"a.csv": HEADER + "images/a.png,car,1,nan,9,9"}, "row 2: y1 is 'nan'"),
        ({"a.csv": HEADER + "images/a.png,car,1,1,9"}, "row 2: y2 is missing"),
        ({"a.csv": HEADER + 'images/a.png,car,1,1,"1,234",9'}, "row 2: x2 .* two ways"),
        ({"a.csv": HEADER + "images/a.png,car,1,5,1,5,9,5,9,5"}, "row 2: there are more cells"),
        ({"a.csv": HEADER + "images/a.png,car,200,1,220,9"}, "row 2: the box lies outside"),
        ({"a.csv": HEADER + 'images/a.png,car,"1,5",1.5,"1,234",9'}, "row 2: x2 .* two ways"),
        ({"a.csv": HEADER + 'images/a.png,car,"1,5",1,1.234,9'}, "row 2: x2 .* two ways"),
        ({"a.csv": HEADER.encode("utf-16")}, "a.csv is not UTF-8"),
        ({"a.csv": (HEADER + "é.png,car,1,1,9,9").encode("cp1252")}, "a.csv is not UTF-8"),
        (yolo(ROW + " 0.45 0.45 2"), "row 1: there are 8 values.*kpt_shape"),
        (yolo("1 0.7 0.6 0.1 0.2 0.68 0.55 0.72 0.65"), "row 1: .* a box and keypoints; give kpt_shape"),
        (yolo(ROW + " 0.45 0.45 1 0 0 0"), "row 1: .* a box and keypoints; give kpt_shape"),
        (yolo(ROW + " 0.45 0.45 2 0.5 0.5 2"), "row 1: 2 is no share.*kpt_shape"),
        (yolo(ROW, "val: images"), "no train split; give --split val"),
        (yolo(ROW, "train: gone"), "'gone' is not in"),
        ({"a.csv": "image,class,x,y,w,h\n"}, "no header"),
        ({"a.json": coco(category_id=4)}, "annotation 1: the category_id 4 is unknown"),
        ({"a.json": coco(width=200)}, "image 1: .* is 100x50"),
        ({"a.json": "[1]"}, "not COCO"),
        ({"a.xml": "<annotation>"}, "valid Pascal VOC"),
        (yolo("\n2 0.4 0.5 0.4 0.6"), "row 2: the class 2 is unknown"),
        (yolo("1 40 25 40 30"), "row 1: 40 is no share"),
        ({**yolo(""), "labels/b.txt": ROW}, "b.txt: its picture is missing"),
    ],
)
def test_a_mistake_is_named_with_its_row(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, files)


def test_another_cell_settles_a_decimal_comma(tmp_path):
    rows = "image;class;x1;y1;x2;y2\nimages/a.png;car;1;1;40,125;9\nimages/a.png;car;10,5;1;20;9"
    _, (picture,) = load(tmp_path, {"a.csv": rows})

    assert picture.boxes == [(1, 1, 40.125, 9), (10.5, 1, 20, 9)]


@pytest.mark.parametrize(("saved", "listed"), [("\xe9", "e\u0301"), ("e\u0301", "\xe9")])
def test_an_accent_matches_however_it_is_composed(tmp_path, saved, listed):
    (tmp_path / f"{saved}.png").touch()
    (tmp_path / "a.csv").write_text(f"{HEADER}{listed}.png,car,1,1,9,9", encoding="utf-8")

    assert read_labels(tmp_path / "a.csv")[0].path.samefile(tmp_path / f"{saved}.png")


@pytest.fixture
def data_set(tmp_path):
    """Each picture is named as its split is, as lists of pictures also are."""
    root = tmp_path / "set"
    for split in ("train", "val"):
        for kind in ("images", "labels"):
            (root / split / kind).mkdir(parents=True)
        (root / split / f"images/{split}.png").touch()
        (root / split / f"labels/{split}.txt").write_text(ROW)
        (root / f"{split}.txt").write_text(f"./{split}/images/{split}.png\n")
    return root


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.yaml", "train: train/images\nval: 'val/images'  # held out\ntest:\n"),
        ("data.yaml", "train: ../train/images\nval: ../val/images\n"),
        ("data.yaml", "path: /not/here\ntrain: train.txt\nval: val.txt\n"),
        ("../cars.yaml", "path: set\ntrain:\n  - train/images\nval: [val/images]\n"),
    ],
)
@pytest.mark.parametrize("split", ["train", "val"])
def test_only_the_chosen_split_is_read(data_set, name, text, split):
    (data_set / name).write_text(text + "names: [bus, car]\n")

    for given in (data_set / name, (data_set / name).parent):
        (entry,) = read_labels(given, split=split)
        assert (entry.path.stem, [box.label for box in entry.boxes]) == (split, ["car"])


def test_mixing_splits_is_warned_of(data_set, caplog):
    assert len(read_labels(data_set)) == 2
    assert "2 folders are read as one" in caplog.text
    (data_set / "data.yaml").write_text("train: train/images\nval: train/images\nnames: [bus, car]")
    read_labels(data_set, split="val")
    assert "val shares pictures with train" in caplog.text


@pytest.mark.parametrize(
    ("command", "options", "split"),
    [(train_object, ["--class", "car", "--out", "m.npz"], "train"), (eval_object, ["--model", "m.npz"], "val")],
)
def test_training_and_evaluating_default_to_different_splits(command, options, split):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)

    assert parser.parse_args(["--boxes", "data.yaml", *options]).split == split


def test_classes_are_checked(tmp_path, caplog):
    entries, _ = load(tmp_path, {"a.csv": HEADER + "images/a.png,car,1,1,9,9\nimages/a.png,cars,1,1,9,9"})

    with pytest.raises(InputError, match=r"'lorry' is unknown; choose from car \(1\)"):
        check_class(entries, "lorry", 1)
    with pytest.raises(InputError, match=r"too few examples of 'car': 1 .*row 2"):
        check_class(entries, "car", 6)
    assert "row 3: the class 'cars' is taken as background" in caplog.text
