"""A later run with another list, command, folder or store."""

import shutil

import pytest
from harness import SIX, until

TASK = ("--", "sh", "task.sh")
RUN = ("run", "list.txt", *TASK, "{}")
TABLE = ("run", "list.csv", *TASK, "{invoice}")
ROWS = "invoice,amount\n00010,5\n00011,6\n"


def test_an_edited_list_runs_only_the_untouched_in_the_new_order(shell):
    shell.crash_six()
    shell.write_list(["task-0", "task-7", *reversed(SIX[:4]), "task-6"])
    shell(*RUN, code=3)
    assert shell.lines()[4:] == ["task-0", "task-7", "task-6"]
    assert list(shell.rows()) == ["task-0", "task-7", "task-4", "task-3", "task-2", "task-1", "task-6"]


def test_a_removed_row_keeps_its_history_and_counts_only_while_interrupted(shell):
    shell.crash_six()
    shell.write_list(["task-5"])
    shell(*RUN, code=3)
    assert shell.states() == {"task-5": "succeeded", "task-4": "interrupted"}
    shell("resolve", "task-4", "--as", "rerun")
    shell(*RUN)
    shell.write_list(SIX)
    shell(*RUN, code=1)
    assert shell.lines()[4:] == ["task-5", "task-4", "task-6"]


@pytest.mark.parametrize(("choice", "ran"), [("keep", SIX[4:]), ("rerun", [*SIX[:3], *SIX[4:]])])
def test_a_changed_command_needs_a_choice_and_neither_clears_an_interrupted_task(shell, choice, ran):
    shell.crash_six()
    before = shell.log().read_bytes()
    refusal = shell(*RUN, "extra", code=2).stderr
    assert "extra" in refusal and "--changed" in refusal
    assert shell.log().read_bytes() == before
    shell("run", "--changed", choice, *RUN[1:], "extra", code=3)
    assert shell.lines()[4:] == ran
    shell(*RUN, "extra", code=3)
    assert shell.lines()[4:] == ran
    shell("run", "--changed", "rerun", *RUN[1:], "extra", code=3)  # a change of mind redoes just what was kept
    assert shell.lines()[4 + len(ran) :] == (["task-1", "task-3"] if choice == "keep" else [])


def test_a_mended_typo_runs_the_failed_tasks_again(shell):
    shell.write_list("ab")
    shell("run", "list.txt", "--", "sh", "tsak.sh", code=1)
    shell(*RUN)
    assert shell.lines() == ["a", "b"]


@pytest.mark.parametrize(("choice", "ran"), [("keep", []), ("rerun", ["00011"])])
def test_a_changed_input_needs_a_choice(shell, choice, ran):
    shell.write("list.csv", ROWS)
    shell("run", "--id", "invoice", *TABLE[1:])
    shell.write("list.csv", ROWS.replace(",6", ",60"))
    assert "60" in shell(*TABLE, code=2).stderr
    shell("run", "--changed", choice, *TABLE[1:])
    shell(*TABLE)
    assert shell.lines() == ["00010", "00011", *ran]


def test_a_changed_input_of_an_untouched_task_is_simply_used(shell):
    shell.write("list.csv", "id,word\n1,a\n2,b\n")
    shell("run", "list.csv", "--max-tasks", "1", *TASK, "{word}", code=75)
    shell.write("list.csv", "id,word\n1,a\n2,c\n")
    told = shell("resume", "--max-tasks", "0", code=75).stderr
    assert "has 1 row edited since the batch recorded it, such as '2'" in told
    shell("run", "list.csv", "--max-tasks", "0", *TASK, "{word}", code=75)
    assert "edited" not in shell("resume").stderr
    assert shell.lines() == ["a", "c"]


@pytest.mark.parametrize(
    "release", [("resolve", "--untraced", "--as", "rerun"), ("run", "--changed", "rerun", *TABLE[1:])]
)
def test_an_edited_hashed_row_is_refused_or_held(shell, release):
    shell.write("list.csv", ROWS)
    shell(*TABLE)
    shell.write("list.csv", ROWS.replace(",6", ",60"))
    assert "--id" in shell(*TABLE, code=2).stderr
    shell("run", "--changed", "keep", *TABLE[1:], code=3)
    shell(*TABLE, code=3)
    shell("resume", "--idempotent", code=3)
    assert shell.lines() == ["00010", "00011"]
    shell.write("list.csv", ROWS.replace(",6", ",61"))
    shell(*TABLE, code=2)
    shell("run", "--changed", "keep", *TABLE[1:], code=3)
    shell(*release, code=0)
    shell("resume")
    assert shell.lines() == ["00010", "00011", "00011"]


@pytest.mark.parametrize(
    ("saved_again", "column", "ids"),
    [
        (ROWS + "00012,7\n", "invoice", ["00010", "00011", "00012"]),
        ("ref,invoice,amount\nx,00010,5\ny,00011,6\nz,00012,7\n", "ref", ["x", "y", "z"]),
    ],
)
def test_adding_an_id_later_carries_history_and_keys_over(shell, saved_again, column, ids):
    command = ("-c", "echo {invoice} $FOURSTATE_KEY >> acted; echo out {invoice}; [ {invoice} != 00011 ]")
    shell.write("list.csv", ROWS)
    shell("run", "list.csv", *command, code=1)
    shell.write("list.csv", saved_again)
    shell("run", "list.csv", "--id", column, *command, code=1)
    shell("run", "list.csv", "--retry-failed", *command, code=1)
    _, second, third, again = shell.lines()
    assert (third.split()[0], again) == ("00012", second)
    assert list(shell.rows()) == ids
    assert shell("output", ids[0]).stdout == "out 00010\n"
    assert {line["id"]: line["state"] for line in shell.records() if "id" in line}[ids[0]] == "succeeded"


def test_a_new_id_that_merges_attempted_tasks_is_refused(shell):
    shell.write("list.csv", "invoice,amount\n1,5\n1,6\n")
    shell(*TABLE)
    shell.write("list.csv", "invoice,amount\n1,5\n")
    assert "would both be" in shell("run", "--id", "invoice", *TABLE[1:], code=2).stderr


def test_saving_a_table_in_another_form_changes_no_identity(shell):
    shell.write("list.csv", ROWS)
    shell(*TABLE)
    shell.write("list.csv", "\ufeff Amount ;INVOICE\r\n6;00011\r\n;\r\n5;00010\r\n")
    shell(*TABLE)
    shell.write("list.json", '[{"invoice": "00010", "amount": 5}, {"amount": 6, "invoice": "00011"}]')
    shell("run", "list.json", *TABLE[2:])
    assert shell.lines() == ["00010", "00011"]


@pytest.mark.parametrize(("choice", "ran"), [("once", "ab"), ("each", "aba")])
def test_identical_rows_need_a_choice_on_every_run(shell, choice, ran):
    shell.write("list.txt", "a\nb\n\na\n")
    assert "lines 1, 4" in shell(*RUN, code=2).stderr
    assert not (shell.folder / ".fourstate").exists()
    for _ in range(2):
        shell("run", "--duplicates", choice, *RUN[1:])
    shell(*RUN, code=2)
    assert shell.lines() == list(ran)


def test_one_id_with_two_inputs_is_refused(shell):
    shell.write("list.csv", "id,invoice\n7,a\n7,b\n")
    assert "lines 2 and 3" in shell("run", "--duplicates", "each", *TABLE[1:], code=2).stderr


def test_another_folder_or_a_deleted_store_is_not_a_new_batch(shell):
    command = ("-c", f"echo {{}} >> {shell.folder}/acted")
    listed = shell.write_list("ab")
    shell("run", "list.txt", *command)
    shell.write("cron/keep")
    assert f"--store {shell.folder}/.fourstate" in shell("run", listed, *command, cwd="cron", code=2).stderr
    shell("run", listed, "--store", "../.fourstate", *command, cwd="cron")
    shutil.rmtree(shell.folder / ".fourstate")
    assert "gone" in shell("run", "list.txt", *command, code=2).stderr
    assert shell.lines() == ["a", "b"]
    shell("run", "list.txt", "--new", *command)
    shutil.rmtree(shell.folder / ".fourstate")
    shell("forget", "--yes")
    shell("run", "list.txt", *command)
    assert shell.lines() == ["a", "b"] * 3


def test_a_renamed_copy_of_a_list_is_refused(shell):
    shell.write_list("ab")
    shell(*RUN)
    shell.write_list("abc", "list (1).txt")
    assert "-b list" in shell("run", "list (1).txt", *RUN[2:], code=2).stderr
    shell("run", "list (1).txt", "--", "true")
    shell.write_list("xy", "other.txt")
    shell("run", "other.txt", *RUN[2:])
    shell("run", "list (1).txt", "-b", "list", *RUN[2:])
    assert shell.lines() == list("abxyc")


def test_new_keeps_the_old_batch_and_several_batches_need_a_name(shell):
    shell.write_list("a")
    shell(*RUN)
    shell("run", "--new", *RUN[1:])
    assert shell.lines() == ["a", "a"]
    latest, kept = (line.split()[0] for line in shell("batches").stdout.splitlines())
    assert (latest, kept[:5]) == ("list", "list-")
    assert "latest of 2" in shell("status").stderr
    assert f"-b {kept}" in shell("resume", code=2).stderr
    assert "--yes" in shell("forget", "-b", kept, code=2).stderr
    shell("forget", "-b", kept, input="n\n", code=1)
    shell("forget", "-b", kept, input="y\n")
    shell("resume")


def test_resume_uses_the_recorded_folder_and_options_but_not_one_off_ones(shell):
    shell.write_list("abc")
    shell("run", "list.txt", "-q", "--max-tasks", "1", "-c", "echo {} | tee -a acted", code=75)
    shell.write("elsewhere/keep")
    assert shell("resume", "--store", "../.fourstate", "--max-tasks", "1", cwd="elsewhere", code=75).stdout == ""
    assert shell("resume", "--no-quiet").stdout == "c\n"
    assert shell.lines() == list("abc")


def test_a_dry_run_shows_what_would_run_and_records_nothing(shell):
    shell.write_list(["a b"], "fresh.txt")
    assert shell("run", "fresh.txt", "--dry-run", "--", "echo").stdout == "echo 'a b'\n"
    assert not (shell.folder / ".fourstate").exists()
    shell.crash_six()
    before = shell.log().read_bytes()
    assert shell("resume", "--dry-run").stdout == "sh task.sh task-5\nsh task.sh task-6\n"
    assert shell("retry", "--dry-run").stdout == "sh task.sh task-2\n"
    shell.write_list(["task-9", *SIX[:5]])
    assert shell("run", "--dry-run", *RUN[1:]).stdout == "sh task.sh task-9\nsh task.sh task-5\n"
    assert shell.log().read_bytes() == before


def test_a_long_list_is_recorded_whole_and_an_addition_costs_only_its_own_rows(shell):
    rows = [f"{number},{'x' * 900}" for number in range(8000)]
    arguments = ("run", "list.csv", "--max-tasks", "0", "--", "true", "{id}")
    shell.write_list(["id,text", *rows], "list.csv")
    shell(*arguments, code=75)
    size = shell.log().stat().st_size
    shell.write_list(["id,text", *rows, "last,y"], "list.csv")
    shell(*arguments, code=75)
    assert shell.counts() == {"no trace": 8001}
    assert shell.log().stat().st_size - size < 2000


def test_a_copy_is_known_by_its_rows_and_not_by_their_numbers(shell):
    for name, content, code in [
        ("list.csv", "invoice\n7\n", 0),
        ("copy.csv", "id,invoice\n1,7\n", 2),
        ("january.csv", "id,invoice\n1,8\n", 0),
        ("february.csv", "id,invoice\n1,9\n", 0),
    ]:
        shell.write(name, content)
        shell("run", name, *TABLE[2:], code=code)
    assert shell.lines() == ["7", "8", "9"]


def test_the_same_job_typed_with_full_paths_is_no_new_batch(shell):
    shell.write_list("a")
    shell.write("cron/keep")
    shell(*RUN)
    in_full = ("run", shell.folder / "list.txt", "--", "/bin/sh", shell.folder / "task.sh", "{}")
    assert f"run this from {shell.folder}" in shell(*in_full, cwd="cron", code=2).stderr
    shell.env = {"XDG_STATE_HOME": str(shell.folder / "another-home")}
    shell(*in_full, cwd="cron", code=2)
    assert shell.lines("cron/acted") == []


def test_ids_that_a_spreadsheet_rewrote_as_numbers_are_not_new_tasks(shell):
    shell.write("list.csv", ROWS)
    shell("run", "--id", "invoice", *TABLE[1:])
    shell.write("list.csv", "invoice,amount\n10,5\n11.0,6\n12,7\n")
    assert "was: 00010" in shell(*TABLE, code=2).stderr
    shell("run", "--changed", "keep", *TABLE[1:], code=3)
    assert shell.lines() == ["00010", "00011", "12"]


def test_an_id_can_be_added_straight_after_a_crash(shell):
    shell.write("list.csv", ROWS)
    shell.write("hold-00010")
    run = shell.start(*TABLE)
    until(shell.lines)
    run.kill_everything()
    shell("run", "--id", "invoice", *TABLE[1:], code=3)
    assert shell.states() == {"00010": "interrupted", "00011": "succeeded"}


def test_a_task_that_a_person_gave_up_is_not_taken_for_a_typo(shell):
    shell.write_list("a")
    shell("run", "list.txt", "-c", "exit 137 # {}", code=3)
    shell("resolve", "a", "--as", "failed")
    shell(*RUN, code=1)
    assert shell.lines() == []
