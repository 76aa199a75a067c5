import pytest

from harness.bench.ids import covers


@pytest.mark.parametrize(
    ("entry", "test_id", "is_covered"),
    [
        ("t/a.py::test_a", "t/a.py::test_a", True),
        ("t/a.py::test_a", "t/a.py::test_a[1]", True),
        ("t/a.py::test_a", "t/a.py::test_ab", False),
        ("t/a.py::TestA", "t/a.py::TestA::test_a", True),
        ("t/a.py::TestA", "t/a.py::TestAB::test_a", False),
        ("t/a.py::test_a[1]", "t/a.py::test_a[1][2]", False),
        ("t/a.py", "t/a.py::test_a[x/y]", True),
        ("t/a.py", "t/a.pyi::test_a", False),
        ("t/", "t/a.py::test_a", True),
        ("t", "t2/a.py::test_a", False),
    ],
)
def test_ids_match_by_whole_parts(entry, test_id, is_covered):
    assert covers(entry, test_id) is is_covered
