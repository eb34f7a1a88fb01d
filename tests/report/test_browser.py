"""The page in a real browser, at the width of MLflow's pane and of a laptop."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
COLLISIONS = """() => [...document.querySelectorAll('.axis')].flatMap(axis => {
    const boxes = [...axis.children].map(label => label.getBoundingClientRect());
    const collides = boxes.some((box, n) => n && box.width && box.left < boxes[n - 1].right);
    return collides ? [axis.innerText] : [];
})"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_fits_asks_for_nothing_and_runs_nothing(make_result, refused, hostile):
    word = hostile + "割引" + "W" * 120
    results = [make_result(4e7, word), make_result(4e-4, extra=21), refused]
    with sync_playwright() as playwright:
        # The page's own policy is set aside, so that escaping alone has to hold.
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(bypass_csp=True)
        requests = []
        page.route("**", lambda route: (requests.append(route.request.url), route.abort()))
        for result in results:
            page.set_content(result.to_html())
            assert result.name in page.inner_text("h1")
            assert page.title() != "hit"
            assert page.locator("script, img, link, iframe").count() == 0
            if result.policies:
                page.click("label[for=estimators-2]")
                assert "under model" not in page.inner_text("#estimators")
            for width in (520, 1400):
                page.set_viewport_size({"width": width, "height": 900})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert page.evaluate(COLLISIONS) == []
        assert requests == []
