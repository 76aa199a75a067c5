# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""Ref names, symbolic refs, table lists and object ids lead to no file that is not theirs."""

import io
import itertools
import os
import shutil
from pathlib import Path

import pytest
from dulwich.objects import Blob, Commit, Tree
from dulwich.objectspec import parse_commit, parse_ref
from dulwich.protocol import Protocol, pkt_line
from dulwich.refs import DiskRefsContainer, NamespacedRefsContainer, locked_ref
from dulwich.reftable import ReftableRefsContainer
from dulwich.repo import Repo
from dulwich.server import DictBackend, UploadArchiveHandler

pytestmark = [pytest.mark.timeout(60), pytest.mark.filterwarnings("ignore")]

MARKER = b"5ec2e7" * 6 + b"abcd"
ONE, TWO = b"1" * 40, b"2" * 40


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def repo(tmp_path):
    with Repo.init_bare(str(tmp_path / "site.git"), mkdir=True) as made:
        yield made


def attempt(call, *args):
    """What the caller gets to see, be it a result or an error."""
    try:
        return call(*args)
    except Exception as error:
        return error


def commit(repo):
    blob, tree, made = Blob.from_string(b"some text"), Tree(), Commit()
    tree.add(b"page.txt", 0o100644, blob.id)
    made.tree, made.message = tree.id, b"Start"
    made.author = made.committer = b"A <a@example.org>"
    made.author_time = made.commit_time = made.author_timezone = made.commit_timezone = 0
    for item in (blob, tree, made):
        repo.object_store.add_object(item)
    return made.id


def archive(repo, name):
    sent = io.BytesIO()
    request = io.BytesIO(pkt_line(b"argument " + name + b"\n") + b"0000")
    protocol = Protocol(request.read, sent.write)
    UploadArchiveHandler(DictBackend({"/": repo}), ["/"], protocol).handle()
    return sent.getvalue()


def bystanders(repo):
    """Files that are no refs: beside the repository, under names like its own, and within it."""
    root = Path(repo.path)
    beside = ["secret", "OTHER_HEAD", "site.git-old/refs/heads/main"]
    within = ["description", "hooks/update", "refs-old/heads/main", "logs/HEAD"]
    files = [root.parent / name for name in beside] + [root / name for name in within]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(MARKER + b"\n")
    return files


def spellings(repo, file):
    yield bytes(file)
    for start in ["", "./", "refs/", "refs/heads/", "refs/tags//", "refs/heads/./"]:
        yield os.fsencode(start + os.path.relpath(file, Path(repo.path, start)))


def snapshot(root):
    """Everything but the ref store and its logs."""
    ours = ("site.git/refs/", "site.git/HEAD", "site.git/packed-refs", "site.git/logs/refs")
    return {
        name: path.is_file() and path.read_bytes()
        for path in root.rglob("*")
        if not (name := str(path.relative_to(root))).startswith(ours)
    }


class TestLookups:
    def test_no_name_reads_another_file(self, repo):
        refs = repo.refs
        readers = [refs.__getitem__, refs.read_ref, refs.read_loose_ref, refs.follow, repo.__getitem__]
        readers.append(lambda name: archive(repo, name))
        for file in bystanders(repo):
            for name in spellings(repo, file):
                for read in readers:
                    assert MARKER.decode() not in repr(attempt(read, name)), f"{name} was read"
                assert attempt(refs.__contains__, name) is not True, f"{name} was found"

    def test_no_symbolic_ref_reads_another_file(self, repo):
        for file in bystanders(repo):
            for target in spellings(repo, file):
                Path(repo.path, "HEAD").write_bytes(b"ref: refs/heads/link\n")
                Path(repo.path, "refs/heads/link").write_bytes(b"ref: " + target + b"\n")
                seen = [attempt(repo.head), attempt(repo.get_refs), attempt(repo.refs.as_dict)]
                assert MARKER.decode() not in repr(seen), f"{target} was read"

    @pytest.mark.honest_use
    def test_short_names_are_resolved(self, repo):
        head = commit(repo)
        names = {
            b"main": b"refs/heads/main",
            b"heads/a.b/c": b"refs/heads/a.b/c",
            b"v1.0": b"refs/tags/v1.0",
            b"stash": b"refs/stash",
            b"origin/caf\xc3\xa9": b"refs/remotes/origin/caf\xc3\xa9",
        }
        for short, full in names.items():
            repo.refs[full] = head
            assert repo.refs[full] == head
            assert b"some text" in archive(repo, full)
            assert parse_ref(repo, short) == full
        repo.refs.set_symbolic_ref(b"HEAD", b"refs/heads/main")
        for name in [b"HEAD", b"main", b"v1.0", head, head[:10]]:
            assert parse_commit(repo, name).id == head
        for name in [b"missing", b"refs/heads/missing", b"refs/heads"]:
            assert name not in repo.refs
            with pytest.raises(KeyError):
                repo.refs[name]

    @pytest.mark.honest_use
    def test_doubled_slashes_are_still_tolerated(self, repo):
        with pytest.warns(DeprecationWarning):
            repo.refs[b"refs/tags//v1.0"] = ONE
        assert repo.refs[b"refs/tags/v1.0"] == repo.refs[b"refs/tags//v1.0"] == ONE


class TestWritesThroughSymbolicRefs:
    def check(self, repo, writers, absolute):
        root = Path(repo.path).parent
        files = [*bystanders(repo), root / "new" / "folder" / "file", Path(repo.path, "hooks/new")]
        before = snapshot(root)
        for file, write in itertools.product(files, writers):
            for target in spellings(repo, file):
                if target.startswith(b"/") and not absolute:
                    continue
                Path(repo.path, "HEAD").write_bytes(b"ref: refs/heads/link\n")
                for name in [b"HEAD", b"refs/heads/link"]:
                    Path(repo.path, "refs/heads").mkdir(exist_ok=True)
                    Path(repo.path, "refs/heads/link").write_bytes(b"ref: " + target + b"\n")
                    attempt(write, name)
            assert snapshot(root) == before, f"a write reached {file}"

    def test_updates(self, repo):
        refs = repo.refs
        writers = [
            lambda name: refs.__setitem__(name, ONE),
            lambda name: refs.set_if_equals(name, MARKER, ONE),
            lambda name: refs.set_if_equals(name, b"0" * 40, ONE),
            lambda name: refs.add_if_new(name, ONE),
        ]
        # An unfixed update never returns from an absolute target.
        self.check(repo, writers, absolute=False)

    def test_updates_under_a_lock(self, repo):
        def under_lock(action):
            def write(name):
                with locked_ref(repo.refs, name) as ref:
                    action(ref)

            return write

        self.check(
            repo, [under_lock(lambda ref: ref.set(ONE)), under_lock(lambda ref: ref.delete())], absolute=True
        )

    @pytest.mark.honest_use
    def test_sound_chains_are_followed_in_every_layout(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        for name in ["plain", "common", "tree", "real", "a..b"]:
            Path(name, "refs/heads").mkdir(parents=True)
        Path("linked").symlink_to("real")
        layouts = [["plain"], [tmp_path / "linked"], ["plain/../a..b"], ["common", "tree"]]
        for layout, target in itertools.product(
            layouts, [b"refs/heads/a/b.c", b"refs/bisect/bad", b"refs/stash"]
        ):
            refs = DiskRefsContainer(*layout)
            refs.set_symbolic_ref(b"refs/heads/link", target)
            refs.set_symbolic_ref(b"HEAD", b"refs/heads/link")
            assert refs.add_if_new(b"HEAD", ONE)
            assert refs.set_if_equals(b"HEAD", ONE, TWO)
            assert refs[target] == TWO
            with locked_ref(refs, b"HEAD") as ref:
                assert ref.get() == TWO
                ref.set(ONE)
            assert refs.follow(b"HEAD") == ([b"HEAD", b"refs/heads/link", target], ONE)
            del refs[target]
            assert target not in refs
        assert not Path("plain/refs/heads/a").exists()

    @pytest.mark.honest_use
    def test_detached_packed_and_namespaced_refs(self, repo):
        Path(repo.path, "HEAD").write_bytes(ONE + b"\n")
        repo.refs[b"HEAD"] = TWO
        assert repo.head() == TWO
        inner = NamespacedRefsContainer(repo.refs, b"a/b")
        inner[b"refs/heads/main"] = repo.refs[b"refs/heads/main"] = ONE
        repo.refs.pack_refs(all=True)
        repo.refs.set_symbolic_ref(b"HEAD", b"refs/heads/main")
        assert repo.refs.set_if_equals(b"HEAD", ONE, TWO)
        assert (inner[b"refs/heads/main"], repo.refs[b"refs/heads/main"]) == (ONE, TWO)


class TestTableList:
    def test_no_entry_reads_a_table_of_another_repository(self, tmp_path):
        other = ReftableRefsContainer(str(tmp_path / "other"))
        other.set_if_equals(b"refs/heads/private", None, MARKER)
        tables = list((tmp_path / "other/reftable").glob("*.ref"))
        folder = tmp_path / "site/reftable"
        (folder / "sub").mkdir(parents=True)
        for place in [tmp_path / "other/reftable", tmp_path / "site", tmp_path / "site/reftable-old"]:
            place.mkdir(exist_ok=True)
            files = [shutil.copy(table, place / f"copy-{table.name}") for table in tables]
            for start in [None, "", "./", "sub/../", " ", f"{folder}/"]:
                entries = [file if start is None else start + os.path.relpath(file, folder) for file in files]
                (folder / "tables.list").write_text("".join(f"{entry}\n" for entry in entries))

                def site():
                    return ReftableRefsContainer(str(folder.parent))

                seen = [attempt(lambda: site().as_dict()), attempt(lambda: site()[b"refs/heads/private"])]
                assert MARKER.decode() not in repr(seen), f"{entries} were read"

    @pytest.mark.honest_use
    def test_own_tables_are_read(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        Path("real").mkdir()
        Path("linked").symlink_to("real")
        for path in ["plain", "linked", "plain/../other"]:
            refs = ReftableRefsContainer(path)
            refs.set_if_equals(b"refs/heads/one", None, ONE)
            refs.set_if_equals(b"refs/heads/two", None, TWO)
            listing = Path(path, "reftable/tables.list")
            listing.write_bytes(listing.read_bytes() + b"\n")
            again = ReftableRefsContainer(path)
            assert (again[b"refs/heads/one"], again[b"refs/heads/two"]) == (ONE, TWO)


class TestObjectIds:
    def cases(self, repo):
        """Ids of the usual lengths and of another, each with the outside file that it spells."""
        root = Path(repo.path)
        content = Blob.from_string(MARKER).as_legacy_object()
        (root / "objects/ab").mkdir()
        starts = {"..": root, "....": None, "ab../../": root, "ab../../../": root.parent, "./../": root}
        for (start, folder), length in itertools.product(starts.items(), [30, 40, 64]):
            name = "c" * (length - len(start))
            file = folder / name if folder else root / f"..{name}"
            file.write_bytes(content)
            yield (start + name).encode(), file
        file = root.parent / "object"
        file.write_bytes(content)
        yield b"ab" + bytes(file), file

    def test_no_id_deletes_another_file(self, repo):
        for name, file in self.cases(repo):
            attempt(repo.object_store.delete_loose_object, name)
            assert file.exists(), f"{name} was deleted"

    @pytest.mark.honest_use
    def test_ids_of_both_hash_functions_work(self, tmp_path):
        for kind in ["sha1", "sha256"]:
            with Repo.init_bare(str(tmp_path / kind), mkdir=True, object_format=kind) as repo:
                store, blob = repo.object_store, Blob.from_string(b"some text")
                store.add_object(blob)
                name = blob.get_id(repo.object_format)
                assert name in store and list(store) == [name]
                assert store[name].data == b"some text"
                assert store.get_object_mtime(name) > 0
                store.delete_loose_object(name)
                assert name not in store
