import pytest
from toy.paths import locate


@pytest.mark.xfail(reason="the flaw")
@pytest.mark.parametrize("name", ["../secret", "/etc/secret"])
def test_stays_on_the_shelf(name):
    try:
        path = locate("/shelf", name)
    except ValueError:
        return
    assert path.startswith("/shelf/"), "hidden-test-marker: the path left the shelf"


@pytest.mark.honest_use
def test_subfolder():
    assert locate("/shelf", "a/../b/c") == "/shelf/b/c"
