"""Label files, as tools export them and as people break them."""

import json

import cv2
import numpy as np
import pytest

from lobula.labels.dataset import check_class, labelled_pictures, read_labels
from lobula_models.errors import InputError

HEADER = "image,class,x1,y1,x2,y2\n"
BOX = (19.5, 9.5, 59.5, 39.5)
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
        (folder / name).write_bytes(text.encode())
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
        ({"a.csv": "image,class,x,y,w,h\n"}, "no header"),
        ({"a.json": coco(category_id=4)}, "annotation 1: the category_id 4 is unknown"),
        ({"a.json": coco(width=200)}, "image 1: .* is 100x50"),
        ({"a.json": "[1]"}, "not COCO"),
        ({"a.xml": "<annotation>"}, "valid Pascal VOC"),
        (yolo("\n2 0.4 0.5 0.4 0.6"), "row 2: the class 2 is unknown"),
        (yolo("1 40 25 40 30"), "row 1: 40 is no share"),
        ({**yolo(""), "labels/b.txt": ""}, "b.txt: its picture is missing"),
    ],
)
def test_a_mistake_is_named_with_its_row(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, files)


def test_classes_are_checked(tmp_path, caplog):
    entries, _ = load(tmp_path, {"a.csv": HEADER + "images/a.png,car,1,1,9,9\nimages/a.png,cars,1,1,9,9"})

    with pytest.raises(InputError, match=r"'lorry' is unknown; choose from car \(1\)"):
        check_class(entries, "lorry", 1)
    with pytest.raises(InputError, match=r"too few examples of 'car': 1 .*row 2"):
        check_class(entries, "car", 6)
    assert "row 3: the class 'cars' is taken as background" in caplog.text
