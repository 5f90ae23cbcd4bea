"""The report, in a real browser."""

import subprocess
import sys

import pytest
from chromium import browser, ids_in_table, open_report  # noqa: F401
from harness import kill, until
from pages import HOSTILE, failure, make_batch

from fourstate.api.location import Location
from fourstate.api.reading.reader import open_batch
from fourstate.core.outcomes import Outcome
from fourstate.core.spend import Spend
from fourstate.views import report
from fourstate.views.report import rows, timeline
from fourstate.views.words import Hints

# ruff: noqa: F811
PIXELS_LIKE = """(name) => {
  const canvas = document.querySelector("canvas"), hex = getComputedStyle(document.body).getPropertyValue(name);
  const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)), found = [];
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < data.length / 4 && found.length < 1000; at++) {
    if (wanted.every((part, n) => data[at * 4 + n] === part)) found.push({x: at % canvas.width, y: at / canvas.width});
  }
  return found;
}"""


def test_what_needs_a_person_comes_first_with_a_command_that_works_anywhere(shell, open_report):
    shell.crash_six()
    page = open_report()
    assert page.inner_text("h1") == "2 tasks need you"
    assert page.locator("summary b").all_text_contents() == ["task-4", "task-2"]
    assert "Run 1 died" in page.inner_text(".marks") and str(shell.log()) in page.inner_text("footer")
    page.get_by_label("Copy: If it is safe to repeat").click()
    page.get_by_text("Copied").wait_for()
    subprocess.run(page.evaluate("navigator.clipboard.readText()"), shell=True, cwd="/", env=shell.environment())
    assert shell.rows()["task-4"]["next"] == "run"

    failed = page.evaluate(PIXELS_LIKE, "--failed")
    page.locator("canvas").click(position=failed[len(failed) // 2])
    assert page.inner_text("tr.task [aria-expanded=true]") == "task-2"
    assert "attempt 1: failed after" in page.inner_text(".opened")
    page.locator("canvas").press("+")
    assert page.evaluate(PIXELS_LIKE, "--failed") != failed
    page.locator("canvas").press("0")
    assert page.evaluate(PIXELS_LIKE, "--failed") == failed


def test_the_table_is_paged_filtered_and_searched_by_keyboard(shell, open_report):
    def outcome(id):
        return failure(22, "HTTP 500") if id.endswith("000") else Outcome("succeeded", out=f"Receipt R{id}x")

    make_batch(shell, [{"id": f"t{n}", "who": f"person{n}"} for n in range(3000)], outcome)
    page = open_report()
    page.locator("#next").press("Enter")
    assert page.inner_text("#range") == "51–100 of 3,000" and ids_in_table(page)[0] == "t50"
    page.locator(".filters [data-filter=failed]").press("Space")
    assert ids_in_table(page) == ["t1000", "t2000"]
    page.keyboard.type("/person2")
    assert ids_in_table(page) == ["t2000"]
    page.locator(".tiles [data-filter=succeeded]").press("Enter")
    page.fill("#search", "receipt rt2999x")
    page.locator("tr.task button").press("Enter")
    assert "who: person2999" in page.inner_text(".opened")


def test_users_text_stays_text_and_fits_a_dark_phone(shell, open_report):
    id = HOSTILE + "<!--<script>{{7*7}}" + "w" * 300
    make_batch(shell, [{"id": id, HOSTILE: HOSTILE}], lambda _: Outcome("failed", out=id, cause=HOSTILE, detail=id))
    page = open_report(viewport={"width": 360, "height": 700}, color_scheme="dark")
    page.click("tr.task")
    assert page.locator("img").count() == 0 and page.title() == "list: 1 task needs you"
    assert ids_in_table(page)[0].startswith("</script><img src=x") and "{{7*7}}" in page.inner_text(".opened")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 20, 23)"


def test_a_batch_in_which_nothing_has_started(shell, open_report):
    make_batch(shell, ["a"], max_tasks=0)
    page = open_report()
    assert page.locator("#timeline").is_hidden() and ids_in_table(page) == ["a"]
    assert "fourstate resume" in page.inner_text("#needs-you")


def test_a_pause_is_marked(shell, open_report):
    shell.write_list("ab")
    shell("run", "list.txt", "--limit-exit", "9", "-c", "echo out of credit {}; exit 9", code=75)
    assert "Paused for" in open_report().inner_text(".marks [data-kind=pause]")


def command_in(page, label):
    return page.locator(".opened .command", has_text=label).locator("code").inner_text()


def paste(shell, command):
    return subprocess.run(["bash", "-c", command], cwd="/", env=shell.environment(), capture_output=True, text=True)


def write_here(shell):
    """Write the report in this process, where its limits can be lowered."""
    with Location(str(shell.folder / ".fourstate"), "list") as location, open_batch(location) as reader:
        shell.write("report.html", "".join(report.page(reader, Hints(location.where, "list"))))


def test_a_small_batch_holds_and_searches_everything(shell, open_report):
    shell.write_list(["-it's", "b"])
    answer = "for n in $(seq 120); do printf 'line %s of the answer %070d\\n' $n 0; done; echo grumble {} >&2"
    shell("run", "list.txt", "-q", "-c", answer, "--then", "echo verdict {}")
    page = open_report()
    for words in ("line 120 of", "grumble", "verdict"):
        page.fill("#search", words)
        assert page.inner_text("#range") == "1–2 of 2"
    page.click("tr.task")
    everything = paste(shell, command_in(page, "To see all of it")).stdout
    for text in (page.inner_text(".opened"), everything):
        assert all(f"line {n} of the answer" in text for n in range(1, 121)) and "verdict -it's" in text


def test_a_search_says_what_the_page_lacks(shell, open_report, monkeypatch):
    make_batch(shell, ["a", "b"], lambda id: Outcome("succeeded", out="x" * 3000 + "needle" if id == "a" else "short"))
    monkeypatch.setattr(rows, "_TEXT_BYTES", 1000)
    write_here(shell)
    page = open_report(write=False)
    page.fill("#search", "needle")
    said, _, command = page.inner_text("#range").partition("For the rest: ")
    assert "No task matches" in said and "the text of 1 task is cut short" in said
    assert "needle" in paste(shell, command).stdout


@pytest.mark.parametrize(("compact_bytes", "in_table"), [(10**6, 3000), (1, 301)])
def test_a_large_batch_keeps_every_task_that_needs_a_person(shell, open_report, monkeypatch, compact_bytes, in_table):
    def outcome(id):
        if id == "t2999":
            return Outcome("interrupted", cause="timeout")
        return failure(22, "HTTP 500") if id.endswith("0") else Outcome("succeeded")

    make_batch(shell, [f"t{n}" for n in range(3000)], outcome)
    limits = {"_MOST_FULL_ROWS": 100, "_FEWEST_FULL_ROWS": 20, "_PAGE_BYTES": 0, "_COMPACT_BYTES": compact_bytes}
    for name, limit in limits.items():
        monkeypatch.setattr(rows, name, limit)
    monkeypatch.setattr(timeline, "_MOST_STRETCHES", 10)
    write_here(shell)
    page = open_report(write=False)
    page.get_by_text(f"1–50 of {in_table:,}").wait_for()
    assert ("2,699 tasks are left out" in page.inner_text("#range")) == (in_table < 3000)
    assert page.evaluate(PIXELS_LIKE, "--succeeded") and page.evaluate("facts.stretches.length") < 300
    page.fill("#search", "t2990")
    page.click("tr.task")
    assert "exit 22" in page.inner_text(".opened") and "have at most an id" in page.inner_text("#range")
    assert ("HTTP 500" in page.inner_text(".opened")) == (compact_bytes > 1)
    assert command_in(page, "To try again").startswith("fourstate retry t2990 ")
    assert page.evaluate("fullRows.map((row) => row.id)")[-1] == "t2999"


def test_every_way_that_a_run_ends_has_a_mark(shell, open_report):
    started = shell.start_six()
    shell("stop")
    shell.remove("hold-task-4")
    started.wait()
    shell.write("hold-task-5")
    started = shell.start("resume")
    until(lambda: "task-5" in shell.lines())
    runner = started.runner
    kill(started.process)
    until(lambda: "its process was killed" in shell.log().read_text())
    shell.remove("hold-task-5")
    runner.wait(60)
    shell("resume", code=1)
    page = open_report()
    assert page.locator(".marks li span").all_text_contents() == [
        "Run 1 was asked to stop",
        "Run 2 stopped because its process was killed",
        "Run 3 finished",
    ]
    assert page.locator(".marks time").count() == 3


def test_a_settled_task_shows_who_decided_and_needs_nobody(shell, open_report):
    make_batch(
        shell, ["a", "b"], lambda _: Outcome("interrupted", cause="timeout", out="usage cap", detail="usage cap")
    )
    shell("resolve", "a", "--as", "failed", "--note", "not worth it")
    shell("resolve", "b", "--as", "succeeded", "--note", "saw the mail")
    page = open_report()
    assert page.locator("#needs-you").count() == 0 and page.inner_text("h1") == "1 of 2 tasks succeeded"
    given_up, done = page.locator("tr.task .result").all_inner_texts()
    assert given_up.startswith("marked failed by ") and given_up.endswith(": not worth it")
    assert done.startswith("marked succeeded by ") and done.endswith(": saw the mail")
    assert "not worth it" in page.inner_text("#decided")
    page.locator("tr.task").last.click()
    assert page.locator(".opened dt").all_text_contents() == ["Output (cut off)", "Decisions", "Attempts"]


def test_text_answers_long_ids_and_right_to_left_text_are_readable(shell, open_report):
    long_id = "reports/2027/quarter-1/north-region/summary-of-returns.txt"
    script = (
        f"import fourstate\nfourstate.Batch('list').map(lambda _: 'שלום!\\n\"two\"', {{{long_id!r}: {{'q': 'מה?'}}}})"
    )
    subprocess.run([sys.executable, shell.write("job.py", script)], cwd=shell.folder, check=True, capture_output=True)
    page = open_report()
    assert ids_in_table(page) == [long_id]
    assert page.locator("tr.task button").evaluate("(button) => button.scrollWidth <= button.clientWidth")
    page.click("tr.task")
    assert 'שלום!\n"two"' in page.locator(".opened pre").all_inner_texts()
    left_edge = """(wanted) => {
      const texts = document.createTreeWalker(document.querySelector(".opened"), NodeFilter.SHOW_TEXT);
      const range = new Range();
      while (!texts.nextNode().data.includes(wanted));
      const at = texts.currentNode.data.indexOf(wanted);
      range.setStart(texts.currentNode, at);
      range.setEnd(texts.currentNode, at + 1);
      return range.getBoundingClientRect().left;
    }"""
    for last, first in (("!", "ש"), ("?", "מ")):
        assert page.evaluate(left_edge, last) < page.evaluate(left_edge, first)


def test_on_a_small_phone_by_touch(shell, open_report):
    make_batch(shell, [f"t{n}" for n in range(120)], lambda id: failure() if id[-1] == "7" else Outcome("succeeded"))
    page = open_report(viewport={"width": 320, "height": 568}, has_touch=True, is_mobile=True)
    assert page.locator("summary").first.bounding_box()["y"] < 500
    zoom_buttons = page.locator("#timeline .buttons").bounding_box()
    assert zoom_buttons["x"] + zoom_buttons["width"] < 315
    page.evaluate("window.hit = []; addEventListener('click', (e) => e.isTrusted && hit.push(e.target.tagName))")
    failed = page.evaluate(PIXELS_LIKE, "--failed")
    for point in failed[:: len(failed) // 4][:4]:
        page.locator("canvas").tap(position=point)
        assert page.locator("tr.task [aria-expanded=true]").count() == 1
    assert page.evaluate("hit") == ["CANVAS"] * 4


def test_the_pager_goes_to_the_top_and_keeps_the_focus(shell, open_report):
    make_batch(shell, [f"t{n}" for n in range(140)])
    page = open_report()
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.focus("#next")
    for _ in range(3):
        page.keyboard.press("Enter")
    assert page.inner_text("#range") == "101–140 of 140" and page.evaluate("document.activeElement.id") == "next"
    for selector in ("tr.task", "#next"):
        assert 0 < page.locator(selector).first.bounding_box()["y"] < page.viewport_size["height"]


def test_a_damaged_log_offers_repair_as_what_it_is(shell):
    make_batch(shell, list("abc"))
    shell.log().write_bytes(shell.log().read_bytes().replace(b'"id":"b"', b'"id":#b"', 1))
    text = shell("report", "-o", "-").stdout
    assert "To mend the log</span><code>fourstate repair" in text and "To run the rest" not in text


def test_keys_stay_out_of_the_page(shell):
    key = "sk-proj-Zq7Lw2Xv9Bn4Mk8Rt5Yp3"
    shell.env["MAILER_TOKEN"] = "plainwords"
    trace = f'Traceback:\n  client = Client("{key}")\nAuthError: bad key {key} for plainwords'
    make_batch(shell, [{"id": "a", "url": "https://me:hunter2@x.example"}], lambda _: failure(1, trace))
    text = shell("report", "-o", "-").stdout
    assert "AuthError: bad key [hidden] for [hidden]" in text
    assert not [secret for secret in (key[8:16], "plainwords", "hunter2") if secret in text]


def test_a_key_stays_out_of_the_page_in_colour_and_where_it_is_cut_short(shell):
    shell.env["MAILER_TOKEN"] = "plainwords" * 7
    url = "postgres://reporting_user_readonly:Zq9LongPassw0rdXYZabc@db.invalid/x"
    shell.write("rows.csv", f"url,note\n{url},{shell.env['MAILER_TOKEN']}\n")
    printed = r'\033[34m"api_key"\033[0m:\033[32m"Zq9Coloured77"\033[0m\n%240s'
    shell("run", "rows.csv", "-c", f"printf '{printed}' '' | tr ' ' .; echo {{url}}; exit 1", code=1)
    text = shell("report", "-o", "-").stdout
    assert "reporting_user" in text and "Zq9" not in text and "plainwords" not in text


def test_each_task_has_its_answer_and_cost(shell, open_report):
    spends = {"a": Spend(0.25, 200, 3, estimated=True), "b": Spend(None, 30, 4)}
    make_batch(shell, list(spends), lambda id: Outcome("succeeded", out=f"answer {id}", spent=spends[id]))
    page = open_report()
    assert "Spent: at least $0.25 (estimate)" in page.inner_text("header")
    cells = page.locator("tr.task td:nth-child(n+5)").all_text_contents()
    assert cells == ["$0.25 (estimate)", "answer a", "cost unknown", "answer b"]
