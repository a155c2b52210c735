import PIL.Image
import pytest

import nextview


def test_one_portrait_photo_among_landscapes_is_refused_by_name(tmp_path):
    (tmp_path / "mug").mkdir()
    for angle, size in ((0, (160, 120)), (120, (120, 160)), (240, (320, 240))):
        PIL.Image.new("RGB", size).save(tmp_path / "mug" / f"{angle:03}.png")
    with pytest.raises(nextview.NextviewError, match=r"120\.png has another shape"):
        nextview.teach(tmp_path / "library", tmp_path / "mug")
