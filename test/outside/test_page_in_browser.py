"""Works the page of --emit=html in headless Chromium, as a reader does."""

import re
import runpy
import shutil

import numpy as np
import pytest
from built_package import ROOT, private_cache  # noqa: F401
from pages import FILE_NAME, MARKUP, TRANSPOSE, line_with, write_with_markup
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium or google-chrome is in PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. An error, a dialog or a request for anything else fails the test."""
    page = browser.new_page(viewport={"width": 1500, "height": 900}, offline=True)
    page.set_default_timeout(10_000)
    path, events = tmp_path / "page.html", []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda r: r.url.startswith(path.as_uri()) or events.append(r))

    def visit(html, fragment=""):
        path.write_bytes(html)
        page.goto(path.as_uri() + fragment)
        return page

    yield visit
    page.close()
    assert not events


def html_of(tirx, source):
    return tirx.emit(source, "html").read_bytes()


def row(page, pane, text, state=""):
    return page.locator(f"#{pane} .row{state}", has_text=text).first


def find(page, pane, text):
    page.locator(f"#{pane} .scroller").focus()
    page.fill("#find", text)
    page.press("#find", "Enter")


def test_a_source_line_lights_up_what_it_became(tirx, visit):
    page = visit(html_of(tirx, TRANSPOSE))
    expect(page.locator(".lit")).to_have_count(0)
    row(page, "source", "tile.read").click(position={"x": 60, "y": 9})
    became = {"stage": "tile.read", "ptx": "ld.shared", "sass": "LDS", "report": "BANK CONFLICTS"}
    for pane, text in became.items():
        expect(row(page, pane, text, ".lit")).to_be_in_viewport()
    expect(page.locator(".lit", has_text=re.compile("tile.write|st.shared|STS"))).to_have_count(0)
    expect(page.locator("#status")).to_contain_text("bank conflicts 32x")
    expect(page.locator("figure:visible svg")).to_have_count(2)
    expect(page.locator("figure:visible").first).to_contain_text("bank of each element")
    page.select_option("#stage select", "nvvm")
    expect(row(page, "stage", "llvm.load", ".lit")).to_be_in_viewport()

    page.locator("#source .scroller").press("ArrowUp")
    expect(row(page, "sass", "STS", ".lit")).to_be_in_viewport()
    expect(page.locator(".lit", has_text="LDS")).to_have_count(0)


def test_code_and_the_report_lead_back_to_the_source(tirx, visit):
    page = visit(html_of(tirx, TRANSPOSE))
    picked = page.locator("#source .picked")
    find(page, "sass", "STG")
    expect(picked).to_contain_text("tile.store")
    expect(page.locator("#ptx .picked")).to_contain_text("st.global")
    find(page, "ptx", "ld.global")
    expect(picked).to_contain_text("tile.load")
    expect(row(page, "sass", "LDG", ".picked")).to_be_in_viewport()
    row(page, "report", "BANK CONFLICTS").click(position={"x": 60, "y": 9})
    expect(picked).to_contain_text("tile.read")
    row(page, "stage", "tile.write").click(position={"x": 60, "y": 9})
    expect(picked).to_contain_text("tile.write")
    find(page, "source", "no such text")
    expect(page.locator("#status")).to_contain_text("No pane has")


def test_a_python_kernel_shows_its_python(visit):
    example = ROOT / "examples/python/softmax.py"
    program = runpy.run_path(str(example))["softmax"].specialize(np.ones((64, 512), np.float32))
    page = visit(program.emit("html").encode(), f"#line={line_with('tl.exp', example)}&stage=tile")
    expect(page.locator("#source select")).to_have_value("softmax.py")
    expect(page.locator("#source .picked")).to_contain_text("weights = tl.exp(block")
    expect(row(page, "stage", "math.exp", ".lit")).to_be_in_viewport()
    find(page, "sass", "STG")
    expect(page.locator("#source .picked")).to_contain_text("tl.store(out")


def test_the_users_text_stays_text(tirx, visit, tmp_path):
    page = visit(html_of(tirx, write_with_markup(tmp_path)), f"#line={line_with('tile.read')}")
    assert MARKUP in page.locator("#source .picked").text_content()
    assert page.locator("#source option").first.text_content() == FILE_NAME
    assert FILE_NAME in page.locator("#status").text_content()
    assert MARKUP in page.locator("figure:visible figcaption").first.text_content()
    assert MARKUP in page.locator("#report .lit").first.text_content()
    expect(row(page, "sass", "LDS", ".lit")).to_be_in_viewport()
    find(page, "sass", "STS")
    expect(page.locator("#source .picked")).to_contain_text("could not be read")
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)


def test_a_large_kernel_draws_only_what_is_in_sight(tirx, visit):
    page = visit(html_of(tirx, ROOT / "examples/attention/softmax_attention.mlir"))
    page.select_option("#stage select", "nvvm")
    assert page.locator("#stage .sheet").bounding_box()["height"] > 100_000
    find(page, "sass", "MUFU.EX2")
    expect(page.locator("#ptx .picked")).to_contain_text("ex2")
    assert page.locator(".pane .row").count() < 200
    first = page.locator("#sass .row").first.text_content()
    page.click("#sass .next")
    expect(page.locator("#sass .row").first).not_to_have_text(first)
    expect(page.locator("#sass .lit").first).to_be_in_viewport()
    page.locator("#stage .scroller").press("End")
    expect(page.locator("#stage .text").last).to_have_text("}")


def test_light_and_dark(tirx, visit):
    page = visit(html_of(tirx, TRANSPOSE), f"#line={line_with('tile.read')}")

    def brightness(selector, part):
        color = page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{part}")
        return np.mean([int(channel) for channel in re.findall(r"\d+", color)[:3]])

    for scheme, sign in {"light": 1, "dark": -1}.items():
        page.emulate_media(color_scheme=scheme)
        for selector in ("body", "#sass .lit", "#source .picked"):
            contrast = brightness(selector, "backgroundColor") - brightness(selector, "color")
            assert sign * contrast > 128, (scheme, selector)
