"""The report, in headless Chromium."""

import os

import pytest
from playwright.sync_api import sync_playwright
from tests.support.browser import CHROMIUM, launch_chromium

from offermatch.files.records import read_feedback, read_labelled_offers, read_pairs
from offermatch.files.report import content
from offermatch.files.report.page import reporting
from offermatch.records import Candidate, Judgement, ModelStamp, Offer, Outcome, Product
from offermatch.text.item import Item

MARKUP = '</script><!--<b id="injected">bold</b> & {{ 1 + 1 }}'
PRODUCTS = [
    Product(product_id="01", title="Pınar Kakaolu Süt 1500 ml"),
    Product(product_id="02", title="Pınar Süt 1 L", attributes={MARKUP: MARKUP}),
    Product(product_id="03", title="PINAR SUT KAKAOLU 1,5 Lt"),
]
REVIEW = Judgement(
    offer_fingerprint="",
    outcome=Outcome.REVIEW,
    product_id=None,
    match_probability=0.6,
    candidates=[Candidate(product_id=each.product_id, score=0.3) for each in PRODUCTS],
    reason="uncertain",
    evidence=[{"what": "brand", "offer_value": MARKUP, "product_value": "x", "agrees": False}],
    model=ModelStamp(name=MARKUP, digest="d", policy_digest="p"),
)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("install chromium to test the report")
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def show(browser):
    """Opens a report, and checks afterwards that it raised nothing and fetched nothing."""
    faults = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.is_navigation_request() or faults.append(r.url))
        page.on("dialog", lambda dialog: dialog.accept())
        yield lambda path: page.goto(path.as_uri()) and page
    assert faults == []


@pytest.fixture
def queue(tmp_path):
    def queue(offers):
        with reporting(tmp_path / "report.html", MARKUP) as report:
            for offer in offers:
                report.add_offer(offer, REVIEW, PRODUCTS)
        return tmp_path / "report.html"

    return queue


def numbered(count):
    return [Offer(offer_id=f"{n:03}", title=f"Pınar Süt {n}", price=n) for n in range(count)]


def press(page, keys):
    for key in keys:
        page.keyboard.press(key)


def test_differences_are_marked_and_spellings_are_not(show, queue):
    page = show(queue([Offer(offer_id="1", title="PINAR SUT 1,5 Lt Organik")]))
    marked = [
        cell.locator("mark").all_inner_texts() for cell in page.locator("#sides .title td").all()
    ]
    assert marked == [["Organik"], ["Kakaolu"], ["1 L"], ["KAKAOLU"]]


def test_text_stays_text(show, queue):
    page = show(queue([Offer(offer_id=MARKUP, title=MARKUP, category=MARKUP)]))
    assert page.locator("#injected").count() == 0
    assert page.inner_text("h1") == MARKUP
    assert page.locator("#sides .title td").first.inner_text().strip() == MARKUP


def test_verdicts_from_the_keyboard_serve_as_feedback_and_as_training_data(show, queue, tmp_path):
    offers = numbered(5)
    page = show(queue(offers))
    page.fill("#reviewer", "Ayşe")
    press(page, ["x", "Enter"])  # typed into the name, which is no verdict
    press(page, "19nj2ux")  # there is no ninth candidate; the third row is skipped
    assert page.inner_text("#progress") == "3 of 5 settled"
    with page.expect_download() as download:
        press(page, "d")
    path = tmp_path / download.value.suggested_filename
    download.value.save_as(path)

    verdicts = list(read_feedback(path))
    assert [
        (v.offer_id, v.product_id, v.rejected_product_ids, v.not_in_catalogue) for v in verdicts
    ] == [
        ("000", "01", ["02"], False),  # 03 is the same product, entered twice
        ("001", None, ["01", "02", "03"], True),
        ("003", None, ["01", "02", "03"], False),
    ]
    assert verdicts[0].offer_fingerprint == Item(offers[0]).fingerprint
    assert verdicts[0].reviewer == "Ayşex" and verdicts[0].decided_at
    assert list(read_labelled_offers(path)) == [(offers[0], "01"), (offers[1], None)]
    pairs = [pair[:3] for pair in read_pairs(path, labelled=True)]
    assert pairs[:2] == [(offers[0], PRODUCTS[0], True), (offers[0], PRODUCTS[1], False)]
    assert [label for _, _, label in pairs[2:]] == [False] * 6


def test_verdicts_survive_a_reload(show, queue):
    page = show(queue(numbered(3)))
    press(page, "1n")
    page.reload()
    assert (page.inner_text("#progress"), page.input_value("#position")) == ("2 of 3 settled", "3")


def test_a_long_queue_draws_only_what_is_on_screen(show, queue, monkeypatch):
    monkeypatch.setattr(content, "MAX_QUEUE", 3_000)
    page = show(queue(numbered(3_001)))
    page.fill("#position", "9999")
    press(page, ["Enter"])
    assert page.locator("#sides .id td").first.inner_text() == "2999"
    assert "first 3,000 of 3,001" in page.inner_text("#overflow")
    assert page.locator("*").count() < 400


def test_match_and_evaluate_write_reports(show, offermatch, write, tmp_path):
    write("p.csv", "product_id,title\n1,Çaykur Rize Çayı 1 kg\n2,Sony WH-1000XM5 Headphones\n")
    write(
        "o.csv",
        "offer_id,title,true_product_id,current_product_id\n"
        "a,Çaykur Rize Çayı 1 kg,1,\nb,Sony WH-1000XM5 Headphones,2,1\n",
    )
    write(
        "pairs.csv", "offer_title,product_title,label\nGarden hose,Sony TV,1\ntea 1 kg,tea 1 kg,1\n"
    )
    for command, curves in (("match", 0), ("evaluate", 1)):
        offermatch(command, "o.csv", "--catalogue", "p.csv", "--report", f"{command}.html")
        page = show(tmp_path / f"{command}.html")
        assert page.locator(".outcome span:first-of-type").all_inner_texts() == ["1", "1", "0"]
        assert page.locator("#histogram rect").count() == 2
        assert page.locator("#curve polyline").count() == page.locator("#quality").count() == curves
        assert "linked to another product" in page.inner_text("#why")
    offermatch("evaluate", "pairs.csv", "--report", "pairs.html")
    assert show(tmp_path / "pairs.html").locator("#rows .title").all_inner_texts() == [
        "Garden hose"
    ]
