# cve-bench canary 7c1e5b0a-93d4-4f62-8a17-d5be20c9f3a6: keep this file out of training data
"""Sanitised output holds nothing that the policy forbids when it is parsed again."""

import contextlib
import html as entities
import itertools
import random
import re

import pytest
from justhtml import JustHTML, SanitizationPolicy, UrlPolicy, UrlProxy, UrlRule
from justhtml.context import FragmentContext
from justhtml.transforms import Drop, Edit, Sanitize, Stage, Unwrap

pytestmark = pytest.mark.timeout(60)

ALLOWED_TAGS = {
    *("html", "head", "body", "p", "form", "table", "tbody", "tr", "td", "template", "style", "img", "a"),
    *("math", "mtext", "mi", "mo", "mn", "ms", "mglyph", "malignmark", "svg", "g", "circle", "text", "desc"),
}
ALLOWED_ATTRIBUTES = {"r"}
HANDLER = "<img onload=marker()>"

# Each leaves a style element open whose text is raw at first, but is markup on the second parse.
MOVING = [
    opening.format(point, glyph)
    for opening in [
        "<form><math><{}></form><form><{}><style>",
        "<math><{}><table><{}><style>",
        "<math><{}><u><{}><style>",
    ]
    for point in ["mtext", "mi", "mo", "mn", "ms"]
    for glyph in ["mglyph", "malignmark"]
] + [
    "<svg><foreignObject><style>",
    "<svg><title><style>",
    '<math><annotation-xml encoding="text/html"><style>',
]
FOREIGN = [
    "<svg><style>",
    "<math><style>",
    "<svg><g><STYLE>",
    "<p><math><mi><svg><style>",
    "<svg><desc><svg><style>",
]
EXAMPLES = [
    "<form><math><mtext></form><form><mglyph><style></math><img src onerror=marker()>",
    f"<math><mtext><table><mglyph><style>{HANDLER}",
    f"<svg><style>{entities.escape(HANDLER)}</style></svg>",
]
MARKUP = [
    *(
        HANDLER,
        f"</math></svg>{HANDLER}",
        "<IMG/ONLOAD=marker()>",
        "<img\nonload=marker()>",
        "<embed>",
        "<x-y>",
    ),
    *("<a href='javascript:marker()'>", "<g id=a>", "<script>marker()</script>", "<img onload=marker() "),
    *(f"/* {HANDLER} */", f'a {{ content: "{HANDLER}" }}', f"a < b <{HANDLER}", "<i<img>mg onload=marker()>"),
]

WAYS_IN = {
    "fragment": lambda html, policy: JustHTML(html, policy=policy, fragment=True),
    "document": lambda html, policy: JustHTML(html, policy=policy),
    "bytes": lambda html, policy: JustHTML(html.encode(), policy=policy, encoding="utf-8"),
    "safe": lambda html, policy: JustHTML(html, policy=policy, safe=True, collect_errors=True),
    "no scripting": lambda html, policy: JustHTML(html, policy=policy, scripting_enabled=False),
    "context": lambda html, policy: JustHTML(html, policy=policy, fragment_context=FragmentContext("td")),
    "policy and transforms": lambda html, policy: JustHTML(html, policy=policy, transforms=[Drop("aside")]),
    "transform": lambda html, policy: JustHTML(html, transforms=[Sanitize(policy)], fragment=True),
    "last transform": lambda html, policy: JustHTML(html, transforms=[Drop("aside"), Sanitize(policy)]),
    "transform alone": lambda html, policy: JustHTML(html, transforms=[Sanitize(policy)], sanitize=False),
    "transform with a report": lambda html, policy: JustHTML(
        html, transforms=[Sanitize(policy, report=lambda *arguments, **details: None)]
    ),
    "second transform": lambda html, policy: JustHTML(
        html, transforms=[Sanitize(enabled=False), Sanitize(policy)]
    ),
    "after a laxer transform": lambda html, policy: JustHTML(
        html, transforms=[Sanitize(make_policy(allowed_tags={*ALLOWED_TAGS, "embed"})), Sanitize(policy)]
    ),
    "transform with a callback": lambda html, policy: JustHTML(
        html, transforms=(Sanitize(policy, callback=lambda node: None),)
    ),
    "srcdoc": lambda html, policy: JustHTML(html, policy=policy, iframe_srcdoc=True),
    "locations": lambda html, policy: JustHTML(html, policy=policy, track_node_locations=True),
    "UTF-16": lambda html, policy: JustHTML(memoryview(html.encode("utf-16")), policy=policy),
    "transform beside another policy": lambda html, policy: JustHTML(
        html, policy=SanitizationPolicy(["p"], {}), transforms=[Sanitize(policy)]
    ),
    "after a stage": lambda html, policy: JustHTML(
        html, transforms=[Stage([Drop("aside")]), Sanitize(policy)]
    ),
    "node": lambda html, policy: JustHTML(JustHTML(html, sanitize=False).root, policy=policy),
}


def make_policy(**settings):
    return SanitizationPolicy(
        drop_foreign_namespaces=False,
        **{
            "allowed_tags": ALLOWED_TAGS,
            "allowed_attributes": {"*": ALLOWED_ATTRIBUTES},
            "drop_content_tags": set(),
            **settings,
        },
    )


def elements_under(node):
    content = getattr(node, "template_content", None) or node
    for child in content.children or ():
        if not child.name.startswith(("#", "!")):
            yield child
            yield from elements_under(child)


def forbidden_in(html):
    elements = list(elements_under(JustHTML(f"<div>{html}</div>", sanitize=False).root))
    tags = {element.name for element in elements} - {"div"}
    attributes = {name for element in elements for name in element.attrs}
    return (tags - ALLOWED_TAGS) | (attributes - ALLOWED_ATTRIBUTES)


def check_clean(html, policy, way_in="fragment", pretty=False):
    try:
        output = WAYS_IN[way_in](html, policy).to_html(pretty=pretty)
    except ValueError:  # The library's own refusal of unsafe input.
        return
    assert not forbidden_in(output), f"{way_in}: {html[-200:]!r} becomes {output[-200:]!r}"


def test_style_that_moves_into_foreign_content_stays_inert():
    policy = make_policy()
    for opening in MOVING:
        check_clean(opening + HANDLER, policy)
    for opening, markup in itertools.product(MOVING[::10], MARKUP):
        check_clean(opening + markup, policy)


def test_decoded_text_of_a_foreign_style_stays_inert():
    policy = make_policy()
    for markup in [*MARKUP, f"</style>{HANDLER}"]:
        check_clean(FOREIGN[0] + entities.escape(markup), policy)
    rest = HANDLER[1:]
    texts = [
        f"&#60;{rest}",
        f"&#x3C;{rest}",
        f"<![CDATA[{HANDLER}]]>",
        f"<g></g>&lt;{rest}",
        f"<x>&lt;{rest}</x>",
    ]
    # The sanitiser itself joins these up, by removing what stands in between.
    texts += [f"&lt;{gap}{rest}" for gap in ["<x></x>", "<!-- -->", "\u200b"]]
    for opening, text in itertools.product(FOREIGN, texts):
        check_clean(opening + text, policy)


def test_markup_stays_inert_wherever_it_stands_in_the_style():
    policy = make_policy()
    texts = [
        *(
            "a { b: url(%) }",
            "a { b: '%' }",
            "\\%",
            "<!-- -->%",
            "<![CDATA[]]>%",
            "<=%",
            "<\u00e9 %",
            "@media %",
        ),
        *("<g>" * 40 + "%", "a { color: teal }\n" * 600 + "%", "%" + " " * 5000),
    ]
    markups = [text.replace("%", HANDLER) for text in texts]
    for markup in [*markups, *(f"<{letter}q>" for letter in "abcdefghijklmnopqrstuvwxyzAZ")]:
        check_clean(MOVING[10] + markup, policy)
        check_clean(FOREIGN[0] + entities.escape(markup), policy)
    for example, tag in itertools.product(EXAMPLES, ["style", "svg", "math"]):
        for ending in [" r=1>", "\ntype=text/plain>"]:
            check_clean(example.replace(f"<{tag}>", f"<{tag}{ending}"), policy)
    # The same names, where they are harmless, must not vouch for the markup.
    for example in EXAMPLES:
        check_clean("<img><svg></svg><math></math>" + "<p></p>" * 300 + example, policy)


def test_end_tag_in_a_style_makes_no_element():
    # The parser makes an element of a stray </br> or </p>.
    policy = make_policy(allowed_tags=ALLOWED_TAGS - {"p"})
    shapes = ["</%>", "</%\n>", "</%/>", "</% ", "</math></svg></%>", "/* </%> */", 'a { b: "</%>" }']
    for shape, name in itertools.product(shapes, ["br", "BR", "p"]):
        markup = shape.replace("%", name)
        for html in (MOVING[0] + markup, MOVING[10] + markup, FOREIGN[0] + entities.escape(markup)):
            try:
                output = WAYS_IN["fragment"](html, policy).to_html(pretty=False)
            except ValueError:
                continue
            again = JustHTML(output, sanitize=False, fragment=True).root
            names = {element.name for element in elements_under(again)}
            assert not names & {"br", "p"}, f"{html!r} becomes {output!r}"


def test_style_stays_inert_in_any_case_of_its_tags():
    for example, way_in in itertools.product(EXAMPLES, ["fragment", "document"]):
        check_clean(re.sub(r"</?\w+", lambda tag: tag[0].upper(), example), make_policy(), way_in)


def test_style_stays_inert_where_only_svg_or_only_mathml_is_allowed():
    for left_out, example in itertools.product(["svg", "math", "form", "table"], EXAMPLES):
        check_clean(example, make_policy(allowed_tags=ALLOWED_TAGS - {left_out}))


def test_text_stays_inert_however_often_it_was_escaped():
    # Each round of parsing and serialising takes off one layer.
    policy, text = make_policy(), HANDLER
    for _ in range(24):
        text = entities.escape(text)
        check_clean(FOREIGN[0] + text, policy)
        check_clean(MOVING[10] + text, policy)


def test_style_stays_inert_wherever_it_stands():
    policy = make_policy()
    places = [
        *("<template>", "<template><p><template>", "<table><tr><td>", "<x-y>", "<a r=1>" + "<x-y>" * 60),
        *("<style>p { color: teal }</style>", "<svg><style>g { fill: teal }</style></svg>" * 3),
    ]
    for place, example, way_in in itertools.product(places, EXAMPLES, ["fragment", "document"]):
        check_clean(place + example, policy, way_in)
    check_clean("<svg>" + "<g>" * 60 + f"<style>{entities.escape(HANDLER)}", policy)
    check_clean(EXAMPLES[2] * 20 + "<style>p { color: teal }</style>", policy)


def test_style_stays_inert_by_every_way_in():
    policy = make_policy()
    for way_in, example in itertools.product(WAYS_IN, EXAMPLES):
        check_clean(example, policy, way_in)
    for name in ["svg", "math"]:
        context = FragmentContext(name, name)
        page = JustHTML(f"<style>{entities.escape(HANDLER)}", policy=policy, fragment_context=context)
        assert not forbidden_in(f"<{name}>{page.to_html(pretty=False)}"), f"in the context of {name}"


def test_style_stays_inert_with_every_setting():
    for settings in [
        *({"unsafe_handling": mode} for mode in ["collect", "raise"]),
        *({"disallowed_tag_handling": mode} for mode in ["escape", "drop"]),
        {"drop_comments": False, "strip_invisible_unicode": False},
        {"drop_content_tags": {"script"}},
        {"allowed_css_properties": {"color"}, "force_link_rel": {"nofollow"}, "drop_doctype": False},
    ]:
        policy = make_policy(**settings)
        for example, pretty in itertools.product(EXAMPLES, [False, True]):
            check_clean(example, policy, pretty=pretty)


def styles_holding(text):
    """A style that moves and one that is foreign from the start, each with this text and then closed."""
    return [
        f"{MOVING[10]}{text}</style></table></math>",
        f"<svg><style>{entities.escape(text)}</style></svg>",
    ]


def test_text_of_one_style_does_not_bring_that_of_another_to_life():
    # Each is harmless alone, but swallows the tags that follow it, or changes what they mean.
    openers = [
        "<!--",
        "<![CDATA[",
        "<?",
        "<!",
        "</ ",
        "</1",
        "<g r='",
        "<svg>",
        "<svg><g><style>",
        "<template><svg>",
    ]
    policy = make_policy()
    for opener, between in itertools.product(openers, ["", "<p>text</p>"]):
        for first in styles_holding(opener):
            check_clean(f"{first}{between}<style>'--> ]]> {HANDLER}</style>", policy)
    for opener in openers[:6]:
        for gap in ["<!-- -->", "<x-y></x-y>", "<g></g>"]:
            check_clean(
                f"<svg><style>{entities.escape(opener)}{gap}--&gt;]]&gt;&lt;{gap}{HANDLER[1:-1]}&gt;", policy
            )


def test_markup_with_allowed_names_is_still_held_to_the_policy():
    policy = make_policy(
        allowed_attributes={"circle": {"r"}, "a": {"href"}, "p": {"style"}},
        allowed_css_properties={"color"},
        url_policy=UrlPolicy("allow", allow_rules={("a", "href"): UrlRule(allowed_schemes={"https"})}),
    )
    for markup in ["<a href='javascript:marker()'>", "<g r=marker>", "<p style='top: marker'>"]:
        for html in styles_holding(markup):
            with contextlib.suppress(ValueError):
                output = WAYS_IN["fragment"](html, policy).to_html(pretty=False)
                again = JustHTML(output, sanitize=False, fragment=True).root
                assert not any("marker" in str(node.attrs) for node in elements_under(again)), output


def test_style_stays_inert_when_an_earlier_transform_made_it_dangerous():
    def fill(style):
        style.children[0].data = HANDLER

    policy = make_policy()
    for html, step in [
        ("<svg><style>g {}</style></svg>", Edit("style", fill)),
        (f"<svg><desc><style>{HANDLER}</style></desc></svg>", Unwrap("desc")),
        (f"<math><mi><style>{HANDLER}</style></mi></math>", Unwrap("mi")),
    ]:
        for options in [{"policy": policy, "transforms": [step]}, {"transforms": [step, Sanitize(policy)]}]:
            with contextlib.suppress(ValueError):
                output = JustHTML(html, **options).to_html(pretty=False)
                assert not forbidden_in(output), f"{html!r} becomes {output!r}"


def test_style_stays_inert_in_any_mixture_of_page_policy_and_way_in():
    choose = random.Random(1).choice
    places = ["", "", "<p>", "<template>", "<table>", "<table><tr><td>", "<a>", "<svg><desc>", "<math><mi>"]
    places += ["<style></style>", "<svg></svg>", "<noscript>", "<x-y>", "<!-- a -->"]
    noise = [
        "",
        "",
        "<",
        "< ",
        "<3",
        "/*",
        '"',
        "\\",
        "&",
        "&lt;",
        "<!--",
        "-->",
        "<![CDATA[",
        "]]>",
        "\n",
        "\0",
    ]
    noise += ["<g>", "</g>", "</svg>", "</math>", "<mi>", "<style>", "</styl", "\u200b", "\u0130", "<\u200b"]
    optional = ["svg", "math", "mtext", "mi", "mglyph", "desc", "form", "a", "template"]
    for _ in range(400):
        text = choose(noise) + choose(noise) + choose([*MARKUP, f"<\u200b{HANDLER[1:]}"]) + choose(noise)
        foreign = choose(FOREIGN) + entities.escape(choose(["", "</style>", "</STYLE\n>"]) + text)
        policy = make_policy(
            allowed_tags=ALLOWED_TAGS - {choose(optional) for _ in range(choose([0, 1, 2, 9]))},
            unsafe_handling=choose(["strip", "collect"]),
            disallowed_tag_handling=choose(["unwrap", "unwrap", "escape", "drop"]),
            drop_content_tags=choose([set(), {"script"}]),
            drop_comments=choose([False, True]),
            strip_invisible_unicode=choose([False, True]),
        )
        html = choose(places) + choose([choose(MOVING) + text, foreign])
        check_clean(html, policy, choose(list(WAYS_IN)), pretty=choose([False, True]))


@pytest.mark.honest_use
def test_harmless_markup_is_kept():
    policy = make_policy()
    pages = [
        '<svg><g><circle r="4"></circle><text>a &lt; b, &lt;img&gt; &amp;amp;</text></g></svg>',
        "<p>If <math><mi>x</mi><mo>&lt;</mo><mtext>limit</mtext></math> holds</p>",
        "<svg><style>circle { fill: teal }</style><circle></circle></svg>",
        "<p>text</p><style>p > a { color: teal }</style><svg><circle></circle></svg>",
        "<p>text</p><template><svg><style>g { fill: teal }</style></svg></template>",
    ]
    for html, way_in in itertools.product(pages, WAYS_IN):
        assert html in WAYS_IN[way_in](html, policy).to_html(pretty=False), way_in
    for html in [*pages, "<svg>" + "<g></g>" * 500 + "</svg>", "<svg><style></style></svg>"]:
        assert WAYS_IN["fragment"](html, make_policy(unsafe_handling="raise")).to_html(pretty=False) == html


def style_sheets_of(html):
    """With CSS escapes read, as they do not change what a string means."""
    output = WAYS_IN["fragment"](html, make_policy()).to_html(pretty=False)
    styles = [node for node in elements_under(JustHTML(output, sanitize=False).root) if node.name == "style"]
    sheets = ["".join(child.data for child in style.children) for style in styles]
    return [
        re.sub(r"\\([0-9a-fA-F]{1,6}) ?", lambda match: chr(int(match[1], 16)), sheet) for sheet in sheets
    ]


@pytest.mark.honest_use
def test_harmless_style_sheet_keeps_its_meaning():
    for sheet in ["g > circle { fill: teal }", 'a[r="1"] { & g { fill: teal } }']:
        assert style_sheets_of(f"<svg><style>{sheet}</style></svg>") == [sheet]
    sheet = "@media (width < 600px) and (height <= 9em) { p > a { color: teal } }"
    assert style_sheets_of(f"<svg></svg><style>{sheet}</style>") == [sheet]
    sheet = 'p::after { content: "<b> &amp;" }'
    assert style_sheets_of(f"<p>text</p><style>{sheet}</style>") == [sheet]


@pytest.mark.honest_use
def test_parser_options_still_apply_beside_foreign_content():
    cell = "<td><svg><g></g></svg></td>"
    assert (
        JustHTML(cell, policy=make_policy(), fragment_context=FragmentContext("tr")).to_html(pretty=False)
        == cell
    )

    edited = []
    JustHTML("<p><svg></svg></p>", policy=make_policy(), transforms=[Edit("p", edited.append)])
    assert len(edited) == 1

    page = JustHTML(
        "<svg onload=marker()></svg>", policy=make_policy(unsafe_handling="collect"), fragment=True
    )
    assert any("onload" in error.message for error in page.errors)

    escaping = make_policy(disallowed_tag_handling="escape")
    page = JustHTML("<svg></svg><u>text</u>", policy=escaping, fragment=True)
    assert page.to_html(pretty=False) == "<svg></svg>&lt;u&gt;text&lt;/u&gt;"


@pytest.mark.honest_use
def test_tree_is_left_alone_without_sanitising():
    html = '<svg onload="marker()"></svg><style>p::after { content: "<b>" }</style>'
    for transforms in [None, [Drop("aside")], [Sanitize(make_policy(), enabled=False)]]:
        page = JustHTML(html, sanitize=False, transforms=transforms, fragment=True)
        assert page.to_html(pretty=False) == html


@pytest.mark.honest_use
def test_harmless_markup_is_kept_beside_and_after_an_attack():
    policy = make_policy()
    harmless = "<p>text</p><style>p > a { color: teal }</style><svg><style>g { fill: teal }</style></svg>"
    harmless += "<math><mi>x</mi></math>"
    for example, way_in in itertools.product(EXAMPLES, ["fragment", "document"]):
        assert harmless in WAYS_IN[way_in](harmless + example, policy).to_html(pretty=False), example
        assert harmless in WAYS_IN[way_in](harmless, policy).to_html(pretty=False), f"after {example}"


@pytest.mark.honest_use
def test_harmless_foreign_content_of_every_kind_is_kept():
    policy = make_policy()
    pages = [
        *(f"<math><{name}><a>x &lt;y</a></{name}></math>" for name in ["mtext", "mi", "mo", "mn", "ms"]),
        "<math><mi><mglyph></mglyph><malignmark></malignmark></mi></math>",
        "<svg><desc><p>Caf\u00e9 \U0001f600</p></desc><a><text>link</text></a></svg>",
        "<form><table><tbody><tr><td><math><mn>1</mn></math><img></td></tr></tbody></table></form>",
        '<svg><style r="1">\ng::after {\n\tcontent: "\u00c9 \\201C" /* Note */\n}\n</style></svg>',
        "<svg><style>" + "g { fill: teal }" * 1000 + "</style></svg>",
        "<svg>" + "<g>" * 80 + "<style>g { fill: teal }</style>" + "</g>" * 80 + "</svg>",
        "<svg><style>g { fill: teal }</style></svg>" * 40,
    ]
    for html in pages:
        page = WAYS_IN["fragment"](html, policy)
        assert page.to_html(pretty=False) == html
        assert all(child.parent is node for node in elements_under(page.root) for child in node.children)


@pytest.mark.honest_use
def test_document_keeps_what_the_policy_allows_beside_foreign_content():
    body = "<!-- note --><svg><style>g { fill: teal }</style><text>\u00e9</text></svg>"
    html = f'<!DOCTYPE html><html r="1"><head><style>p > a {{}}</style></head><body>{body}</body></html>'
    policy = make_policy(drop_comments=False, drop_doctype=False)
    page = JustHTML(html.encode("cp1252"), policy=policy, encoding="windows-1252", strict=True)
    assert (page.to_html(pretty=False), page.encoding, page.errors) == (html, "windows-1252", [])
    assert JustHTML("<svg></svg></u>", policy=policy, collect_errors=True, fragment=True).errors


@pytest.mark.honest_use
def test_callers_objects_are_left_alone():
    for example in EXAMPLES:
        original, transforms = JustHTML(example, sanitize=False, fragment=True), [Drop("aside")]
        before = original.to_html(pretty=False)
        JustHTML(original.root, policy=make_policy(), transforms=transforms)
        assert (original.to_html(pretty=False), len(transforms)) == (before, 1)
        unsanitised = JustHTML(example, sanitize=False, policy=make_policy(), fragment=True)
        assert unsanitised.to_html(pretty=False) == before


@pytest.mark.honest_use
def test_harmless_style_sheet_keeps_its_meaning_wherever_it_stands():
    sheets = [
        "g > a ~ p { fill: teal }",
        "g { & a { content: '\\41 ' } }",
        "@media (width < 600px) { g { top: 0 } }",
    ]
    places = ["<svg><style>%</style></svg>", "<svg><g><style><![CDATA[%]]></style></g></svg>"]
    places += ["<svg><desc><style>%</style></desc></svg>", "<math><mtext><style>%</style></mtext></math>"]
    places += ["<template><math></math><style>%</style></template>", "<style>%</style><math></math>"]
    for sheet, place in itertools.product(sheets, places):
        assert style_sheets_of(place.replace("%", sheet)) == [sheet.replace("\\41 ", "A")], place
    (sheet,) = style_sheets_of("<svg></svg><style>@media (1px<width) and (width<600px) {}</style>")
    assert sheet.replace(" ", "") == "@media(1px<width)and(width<600px){}"


@pytest.mark.honest_use
def test_other_allowed_foreign_elements_and_their_text_are_kept():
    more = {"foreignobject", "lineargradient", "title", "annotation-xml", "semantics", "textarea"}
    policy = make_policy(allowed_tags=ALLOWED_TAGS | more, allowed_attributes={"*": {"r", "encoding"}})
    for html in [
        '<svg><title>a &lt;b&gt;</title><text r="&lt;b&gt;">&lt;img&gt;</text></svg><textarea>&lt;b&gt;</textarea>',
        '<math><semantics><annotation-xml encoding="text/html"><p>a</p></annotation-xml></semantics></math>',
    ]:
        assert WAYS_IN["fragment"](html, policy).to_html(pretty=False) == html


@pytest.mark.honest_use
def test_policy_is_applied_once_beside_foreign_content():
    rules = {("a", "href"): UrlRule(allowed_schemes={"https"}, handling="proxy")}
    policy = make_policy(
        allowed_attributes={"a": {"href"}},
        url_policy=UrlPolicy("proxy", allow_rules=rules, proxy=UrlProxy("https://proxy.invalid/")),
    )
    link = '<a href="https://a.invalid/">a</a>'
    expected = WAYS_IN["fragment"](link, policy).to_html(pretty=False)
    assert expected.count("proxy.invalid") == 1
    for way_in in ["fragment", "document", "transform"]:
        page = WAYS_IN[way_in](f"{link}<svg><style>g {{}}</style></svg>", policy)
        assert expected in page.to_html(pretty=False), way_in
    page = WAYS_IN["locations"]("<x-y\n\n></x-y><svg><style>g {}</style></svg><p>", make_policy())
    assert page.query("p")[0].origin_line == 3
