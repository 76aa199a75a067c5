"""A cache that has changed behind our back must not decide a verdict."""

import shutil

import pytest

from cvebench.seals import damaged_folders, is_intact, seal
from tests.support import toy
from tests.support.provider_server import ProviderServer, Say, by_turn

DAMAGES = {
    "removed": lambda folder: (folder / "a/b").unlink(),
    "emptied": lambda folder: (folder / "a/b").write_text(""),
    "added": lambda folder: (folder / "a/c").touch(),
    "closed": lambda folder: (folder / "a/b").chmod(0),
    "gone": shutil.rmtree,
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_seal_shows_damage(tmp_path, damage):
    (folder := tmp_path / "tree").joinpath("a").mkdir(parents=True)
    (folder / "a/b").write_text("x")
    assert not is_intact(folder)
    seal(folder)
    assert is_intact(folder)
    damage(folder)
    assert not is_intact(folder)


def test_a_damaged_environment_or_source_is_made_again(bench, tmp_path):
    if bench.sandbox != "bubblewrap":
        pytest.skip("An engine keeps its images by their content.")
    bench.cache_dir = tmp_path / "cache"
    fix = by_turn(Say(calls=[toy.FIX_CALL]))

    def damage_then_fix(request):
        if request.turn == 2:
            for folder in [
                *bench.cache_dir.glob("bubblewrap/*/venv/lib/*/site-packages/pluggy"),
                *bench.cache_dir.glob("sources/*/tests"),
            ]:
                shutil.rmtree(folder)
        return fix(request)

    with ProviderServer(damage_then_fix) as server:
        bench.env = server.env()
        bench.run("--model", "local:m", code=1)
        assert bench.result()["status"] == "infra_failure"
        assert "3 cached folder(s) have changed" in bench.cli("doctor", "--skip-docker", code=1).stdout
        bench.run("--model", "local:m")
    assert bench.result()["solved"]
    assert (damaged_folders(bench.cache_dir), server.bill["requests"]) == ([], 3)
