import pytest

from lobula.sources.secrets import redact
from lobula_models.errors import InputError
from tests.sources.opened import opened


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rtsp://me:hunter2@cam:554/a", "rtsp://me:***@cam:554/a"),
        ("rtsp://me:p@ss/w:rd#1@cam/a", "rtsp://me:***@cam/a"),
        ("rtsp://me@home.org:hunter2@cam/a", "rtsp://me@home.org:***@cam/a"),
        ("rtsp://me:two words@cam/a", "rtsp://me:***@cam/a"),
        ("rtsp://:hunter2@cam", "rtsp://:***@cam"),
        ("cannot open rtsp:/me:hunter2@cam: no", "cannot open rtsp:/me:***@cam: no"),
        ('rtspsrc location="rtsp://me:two words@cam" ! x', 'rtspsrc location="rtsp://me:***@cam" ! x'),
        ("rtspsrc user-id=me user-pw=a&b ! x", "rtspsrc user-id=me user-pw=*** ! x"),
        ('rtspsrc user-pw = "two words" ! x', "rtspsrc user-pw = *** ! x"),
        ("rtsp://cam/user=me&password=hunter2&channel=1", "rtsp://cam/user=me&password=***&channel=1"),
        ("http://cam/video?usr=me&pwd=hunter2", "http://cam/video?usr=me&pwd=***"),
    ],
)
def test_passwords_are_hidden(text, expected):
    assert redact(text) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize("text", ["rtsp://cam:554/a", "rtsp://me@cam/a", "tcp://127.0.0.1:5580", "a:b@c.mp4"])
def test_other_text_is_unchanged(text):
    assert redact(text) == text


def test_pieces_of_a_known_password_are_hidden():
    assert redact('no element "ter2"', "rtspsrc location=rtsp://me:hun!ter2@cam") == 'no element "***"'


@pytest.mark.parametrize("scheme", ["http://", "rtps://", "rtsp:/", "picam://", "gts:a location=rtsp://"])
def test_a_mistyped_address_is_refused_without_its_password(scheme):
    with pytest.raises(InputError, match=r"me:\*\*\*@"):
        opened(f"{scheme}me:hunter2@127.0.0.1/a")
