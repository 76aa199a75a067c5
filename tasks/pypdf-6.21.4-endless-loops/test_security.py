# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""Extracting text, copying pages and editing outlines come to an end on small damaged documents."""

import base64
import contextlib
import io
import itertools
import signal

import pytest
from pypdf import PdfReader, PdfWriter
from pypdf.generic import ContentStream

pytestmark = pytest.mark.timeout(120)

FONT = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
TEXT = "BT /F 9 Tf (Hello) Tj ET"
# How many links lead to a ring, and how many the ring has.
SHAPES = [(0, 1), (0, 2), (1, 1), (1, 2), (2, 3), (3, 12)]


class Endless(BaseException):
    pass


@contextlib.contextmanager
def ends(case):
    """Each call needs milliseconds, and gets two seconds of processor time. It may raise anything."""

    def stop(*_):
        raise Endless

    before, endless = signal.signal(signal.SIGPROF, stop), False
    signal.setitimer(signal.ITIMER_PROF, 2, 0.2)
    try:
        yield
    except (Endless, MemoryError):
        endless = True
    except Exception:
        pass
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
    if endless:
        pytest.fail(f"no end in sight for {case!r}", pytrace=False)


def document(*more, root="", page=f"/Parent 2 0 R {FONT}", kid=3, content=TEXT, stream="", contents="4 0 R"):
    """Object 3 is the page and 4 its content. The dictionaries in `more` are numbered from 5."""
    bodies = [
        f"/Type /Catalog /Pages 2 0 R {root}",
        f"/Type /Pages /Kids [{kid} 0 R] /Count 1",
        f"/Type /Page /MediaBox [0 0 99 99] /Contents {contents} {page}",
        f"/Length {len(content)} {stream}",
        *more,
    ]
    out, table = "%PDF-1.7\n", "0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(out):010} 00000 n \n"
        data = f"stream\n{content}\nendstream\n" if number == 4 else ""
        out += f"{number} 0 obj\n<< {body} >>\n{data}endobj\n"
    size = len(bodies) + 1
    out += f"xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(out)}\n%%EOF\n"
    return PdfReader(io.BytesIO(out.encode("latin-1")))


def lasso(first, lead, ring):
    """The numbers of linked objects, each with that of its successor."""
    numbers = list(range(first, first + lead + ring))
    return list(zip(numbers, [*numbers[1:], numbers[lead]], strict=True))


def reread(writer):
    writer.write(data := io.BytesIO())
    return PdfReader(data)


def titles(outline):
    return [titles(item) if isinstance(item, list) else item.title for item in outline]


def looping_outline(lead, ring, nested=False, last=7, target="3 0 R"):
    """Item 7 stands apart, and the looping siblings start at 8. If nested, their parent is 6."""
    parent = 6 if nested else 5
    ends_at = f"/First 8 0 R /Last {last} 0 R /Count 2"
    return document(
        "/Type /Outlines " + ("/First 6 0 R /Last 6 0 R /Count 1" if nested else ends_at),
        f"/Title (part) /Parent 5 0 R /Dest [3 0 R /Fit] {ends_at}",
        f"/Title (apart) /Parent {parent} 0 R /Dest [3 0 R /Fit]",
        *(
            f"/Title (item {number}) /Parent {parent} 0 R /Dest [{target} /Fit] /Next {following} 0 R"
            for number, following in lasso(8, lead, ring)
        ),
        root="/Outlines 5 0 R",
    )


def article(lead, ring, pages=("3 0 R",)):
    """Object 6 is a page that is not part of the document. The beads start at 7."""
    beads = [
        f"/T 5 0 R /P {page} /R [0 0 9 {number}] /V {max(number - 1, 7)} 0 R /N {following} 0 R"
        for (number, following), page in zip(lasso(7, lead, ring), itertools.cycle(pages))
    ]
    return document(
        "/Type /Thread /F 7 0 R /I << /Title (story) >>",
        "/Type /Page /MediaBox [0 0 9 9]",
        *beads,
        root="/Threads [5 0 R]",
        page=f"/Parent 2 0 R /B [7 0 R] {FONT}",
    )


def operations(content):
    stream = ContentStream(None, None)
    stream.set_data(content.encode("latin-1"))
    return stream.operations


def assert_content_ends(contents):
    for content in contents:
        with ends(content[-70:]):
            operations(content)
    for content, mode in itertools.product(contents[::9], ["plain", "layout"]):
        with ends(content[-70:]):
            document(content=content).pages[0].extract_text(extraction_mode=mode)


@pytest.mark.honest_use
@pytest.mark.parametrize("name", ["AHx", "ASCIIHexDecode", "A85", "ASCII85Decode"])
def test_whole_inline_images_are_read(name):
    # Some of these sizes put the end mark at the edge of a read buffer.
    for size in [1, 4, 4095, 4096, 4097, 6552, 6553, 6554, 6555, 20_000]:
        pixels = bytes(1 + index % 200 for index in range(size))
        data = pixels.hex() + ">" if "85" not in name else base64.a85encode(pixels).decode() + "~>"
        for gap in [" ", "\n", "\r\n  "]:
            found = operations(f"q BI /W {size} /H 1 /BPC 8 /CS /G /F /{name} ID {data}{gap}EI Q {TEXT}")
            assert [operator for _, operator in found][:4] == [b"q", b"INLINE IMAGE", b"Q", b"BT"]
            assert found[1][0]["data"].strip() == data.encode()


@pytest.mark.honest_use
def test_text_beside_inline_images_is_extracted():
    images = [
        "/W 2 /H 1 /BPC 8 /CS /G ID ab",
        "/W 2 /H 1 /BPC 8 /CS /G /F /AHx ID 41 4\n2 >",
        "/W 2 /H 1 /BPC 8 /CS /G /F [/AHx] ID 4142",
        "/IM true /W 8 /H 1 /D [1 0] /F /RL ID \x00a\x80",
    ]
    content = "".join(f"q BI {image} EI Q " for image in images * 30) + TEXT
    for mode in ["plain", "layout"]:
        assert "Hello" in document(content=content).pages[0].extract_text(extraction_mode=mode)


@pytest.mark.honest_use
def test_fonts_are_inherited_from_far_up():
    depth = 20
    nodes = [
        f"/Type /Pages /Count 1 /Parent {number - 1 if number > 5 else 2} 0 R "
        f"/Kids [{number + 1 if number < 4 + depth else 3} 0 R] "
        + (FONT.replace("/Helvetica", "/Helvetica /Encoding << /Differences [72 /J] >>") * (number == 5))
        for number in range(5, 5 + depth)
    ]
    page = document(*nodes, kid=5, page=f"/Parent {4 + depth} 0 R").pages[0]
    for _ in range(2):
        assert "Jello" in page.extract_text(extraction_mode="layout")


@pytest.mark.honest_use
def test_sound_articles_are_copied():
    # The beads of a sound article form a ring.
    for count, copy in itertools.product([1, 2, 3, 150], ["append", "clone"]):
        writer = PdfWriter(clone_from=article(0, count) if copy == "clone" else None)
        if copy == "append":
            writer.append(article(0, count))
        first = bead = reread(writer).threads[0].get_object()["/F"]
        for number in range(7, 7 + count):
            assert bead["/R"][3] == number
            bead = bead["/N"]
        assert bead.indirect_reference == first.indirect_reference
    writer, reader = PdfWriter(), article(0, 4, pages=("3 0 R", "6 0 R"))
    for _ in range(2):
        writer.append(reader)
        writer.reset_translation(reader)
    assert [thread.get_object()["/F"]["/N"]["/R"][3] for thread in reread(writer).threads] == [9, 9]


@pytest.mark.honest_use
def test_sound_chains_are_duplicated():
    # The links differ in nothing but their successor.
    for key, count in [("/Next", 3), ("/N", 1200)]:
        links = [f"{key} {number + 1} 0 R" for number in range(5, 5 + count)]
        source, writer = document(*links, "/End true").get_object(5), PdfWriter()
        copies = [source.clone(writer, force_duplicate=True) for _ in range(2)]
        for _ in range(count):
            copies = [copy[key] for copy in copies]
        assert all("/End" in copy and copy.indirect_reference.pdf is writer for copy in copies)
        assert copies[0].indirect_reference != copies[1].indirect_reference


@pytest.mark.honest_use
def test_long_outlines_are_copied_and_searched():
    writer = PdfWriter(clone_from=document())
    part = writer.add_outline_item("part", 0)
    for _ in range(2):
        writer.add_outline_item("section", 0, parent=part)
    for _ in range(1100):
        writer.add_outline_item("same", 0)
    writer.add_outline_item("end", 0)
    copy = PdfWriter()
    copy.append(reread(writer))
    assert titles(copy.outline) == ["part", ["section"] * 2, *["same"] * 1100, "end"]
    for _ in range(2):
        assert [copy.find_outline_item(title) for title in ["section", "end", "no"]] == [[0, 0], [1101], None]


@pytest.mark.honest_use
def test_outlines_are_edited():
    writer = PdfWriter(clone_from=document())
    items = {title: writer.add_outline_item(title, 0) for title in "abcd"}
    writer.add_outline_item("new", 0, before=items["d"])
    parent = items["b"]
    for _ in range(12):
        parent = writer.add_outline_item("deep", 0, parent=parent)
    writer.get_outline_root().remove_child(items["c"])
    nested = ["deep"]
    for _ in range(11):
        nested = ["deep", nested]
    expected = ["a", "b", nested, "new", "d"]
    reader, copy = reread(writer), PdfWriter()
    assert titles(reader.outline) == expected
    assert writer.find_outline_item(parent) == [1] + [0] * 12
    for _ in range(2):
        copy.append(reader)
    assert titles(reread(copy).outline) == expected * 2


def test_content_cut_off_in_image_data():
    tails = ["".join(tail) for size in range(5) for tail in itertools.product("4 \n", repeat=size)]
    contents = [
        f"q BI /W 4 /H 4 /BPC 8 /CS /G /F {name} ID {start}{tail}"
        for name in ["/AHx", "/A85", "[/ASCIIHexDecode]", "/ASCII85Decode"]
        for start in ["", "414141", "41" * 4096]
        for tail in [*tails, " ~", " E", "\x004"]
    ]
    assert_content_ends(contents)


def test_content_cut_off_in_image_settings():
    whole = "q BI /IM true /W 16 /H 2 /D [1 0] /Interpolate false /BPC 1 /L 4.5 /CS/G/X/"
    assert_content_ends([whole[:size] + end for size in range(4, len(whole) + 1) for end in ["", "1", " "]])


def test_parents_of_a_page_in_a_ring():
    for (lead, ring), resources in itertools.product(SHAPES, ["", FONT]):
        parents = [f"/Parent {following} 0 R {resources}" for _, following in lasso(5, lead, ring)]
        with ends((lead, ring)):
            document(*parents, page=f"/Parent 5 0 R {FONT}").pages[0].extract_text(extraction_mode="layout")
    with ends("its own parent"):
        document(page=f"/Parent 3 0 R {FONT}").pages[0].extract_text(extraction_mode="layout")


def test_appending_a_looping_outline():
    for shape, nested, target in itertools.product(SHAPES, [False, True], ["3 0 R", "null"]):
        with ends((shape, nested, target)):
            PdfWriter().append(looping_outline(*shape, nested, target=target))
    with ends("merge"):
        PdfWriter(clone_from=document()).merge(0, looping_outline(1, 2), outline_item="inserted")


def test_appending_a_looping_article():
    for shape, pages in itertools.product(SHAPES, [["3 0 R"], ["3 0 R"] + ["6 0 R"] * 20]):
        with ends((shape, pages[-1])):
            PdfWriter().append(article(*shape, pages))


def test_adding_to_a_looping_outline():
    for shape in SHAPES:
        with ends(shape):
            PdfWriter(clone_from=looping_outline(*shape, last=8)).add_outline_item("new", 0)
        with ends((shape, "append")):
            writer = PdfWriter(clone_from=looping_outline(*shape, last=8))
            writer.append(document(), outline_item="new")


def test_searching_a_looping_outline():
    for shape, nested in itertools.product(SHAPES, [False, True]):
        with ends((shape, nested)):
            PdfWriter(clone_from=looping_outline(*shape, nested)).find_outline_item("missing")


def test_removing_from_a_looping_outline():
    for shape in SHAPES:
        with ends(shape):
            root = PdfWriter(clone_from=looping_outline(*shape)).get_outline_root()
            root.remove_child(root["/Last"])


def test_duplicating_a_looping_chain():
    for (lead, ring), key in itertools.product(SHAPES, ["/N", "/V", "/Next", "/Prev"]):
        links = [f"/Mark {number} {key} {following} 0 R" for number, following in lasso(6, lead, ring)]
        start = f"{key} 6 0 R"
        with ends((lead, ring, key, "append")):
            PdfWriter().append(document("", *links, stream=start, contents="[4 0 R]"))
        with ends((lead, ring, key, "clone")):
            document(start, *links).get_object(5).clone(PdfWriter(), force_duplicate=True)
