"""A worktree and a branch for each task, and the morning after."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import until
from repos import Repo


@pytest.fixture
def repo(shell, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    made = Repo(shell.folder)
    made.write("shared", text="one\n")
    made.write(".gitignore", text="list.txt\nacted\nhold-*\n.started-*\n")
    made.commit("First")
    shell.env["TOP"] = str(shell.folder)
    return made


def run(shell, items, script, *options, code=0):
    shell.write_list(items)
    return shell("run", "list.txt", "--worktree", *options, "-c", script, code=code)


def files_on(repo, ref):
    return repo.git("diff", "--name-only", f"main...{ref}").split("\n")


def worktree(shell, id):
    return json.loads(shell("show", "--json", "--", id).stdout)["worktree"]


def test_each_branch_holds_only_its_own_work_and_the_users_tree_is_untouched(shell, repo):
    repo.write("shared", text="mine\n")
    repo.git("add", "shared")
    before = repo.git("status", "--porcelain", "--branch"), (repo.path / ".git/index").read_bytes()
    ids = ["a", "b", "fix: the ../x.lock bug?"]
    done = run(shell, ids, 'cat shared > "file-{#}"', "-j", 3, "--then", 'git diff --quiet HEAD && test -s "file-{#}"')
    assert "uncommitted edits are left out: shared." in done.stderr
    assert (repo.git("status", "--porcelain", "--branch"), (repo.path / ".git/index").read_bytes()) == before
    branches = [worktree(shell, id)["branch"] for id in ids]
    assert branches[:2] == ["fourstate/list/a", "fourstate/list/b"]
    assert [files_on(repo, branch) for branch in branches] == [["file-1"], ["file-2"], ["file-3"]]
    assert repo.git("show", "fourstate/list/a:file-1") == "one"
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_a_failure_keeps_its_tree_and_a_rerun_starts_clean_and_keeps_the_old_work(shell, repo):
    run(shell, "a", "echo $FOURSTATE_ATTEMPT >> {}; [ $FOURSTATE_ATTEMPT = 2 ]", code=1)
    assert Path(worktree(shell, "a")["tree"], "a").read_text() == "1\n"
    assert "+1" in shell("diff", "a").stdout
    assert "half done" in shell("merge", "a", code=2).stderr
    shell("retry")
    found = worktree(shell, "a")
    assert (found["tree"], repo.git("show", "fourstate/list/a:a")) == (None, "2")
    assert [repo.git("show", f"{ref}:a") for ref in found["kept"]] == ["1"]


def test_after_a_kill_the_inspection_looks_in_the_tree_and_its_work_reaches_the_branch(shell, repo):
    shell.write_list("a")
    started = shell.start("run", "list.txt", "--worktree", "-c", 'echo half > {}; echo > "$TOP/acted"; sleep 600')
    until(shell.lines)
    started.kill_everything()
    Path(repo.git("rev-parse", "--absolute-git-dir"), "worktrees/a/index.lock").touch()
    shell("resolve", "--all", "--inspect", "test -e {} || exit 10")
    assert repo.git("show", "fourstate/list/a:a") == "half"
    assert worktree(shell, "a")["tree"] is None


def test_setup_prepares_each_tree_and_what_it_makes_is_not_committed(shell, repo):
    repo.write(".env", text="SECRET=1")
    run(shell, "a", "grep -c SECRET .env > {}", "--setup", 'cp "$FOURSTATE_REPOSITORY/.env" .')
    assert files_on(repo, "fourstate/list/a") == ["a"]


def test_a_tasks_own_git_ignores_what_setup_made_and_only_in_its_tree(shell, repo):
    shell.write(".git/my ignores", "*.swp")
    repo.git("config", "core.excludesFile", str(repo.path / ".git/my ignores"))
    settings = (repo.path / ".git/config").read_text()
    setup = "mkdir keys; echo SECRET=1 | tee .env keys/one '[it] *' lock"
    commit = "git add -A && git -c user.name=T -c user.email=t@example.com commit -qm mine"
    elsewhere = 'cd "$(mktemp -d)" && git init -q && touch .env && git add .env'
    script = f": {{}}; touch new new.swp 'i x' && {commit} && echo edited > lock && touch keys/own && {elsewhere}"
    run(shell, ["it's"], script, "--setup", setup, "--then", commit + " --allow-empty")
    branch = worktree(shell, "it's")["branch"]
    assert files_on(repo, branch) == ["i x", "keys/own", "lock", "new"]
    assert not repo.git("log", "--format=%h", "-SSECRET", branch)
    assert (repo.path / ".git/config").read_text() == settings


def test_only_setups_own_files_are_set_aside_however_they_are_touched(shell, repo):
    setup = "mkdir conf node_modules; echo SECRET=1 | tee conf/.env acted node_modules/one >> shared"
    commit = "git -c user.name=T -c user.email=t@example.com commit -qm mine"
    script = f": {{}}; touch conf/own conf/.env shared node_modules/two; git add conf/own && {commit}"
    run(shell, "a", f"{script}; : > .gitignore; git add acted || true", "--setup", setup)
    assert files_on(repo, "fourstate/list/a") == [".gitignore", "conf/own"]


def kept_text(shell, repo, path):
    return [repo.git("show", f"{ref}:{path}") for ref in worktree(shell, "a")["kept"] if "by-products" in ref]


def test_what_a_task_writes_in_setups_folders_is_kept_off_the_branch(shell, repo):
    setup = 'git clone -q "$TOP" tools; mkdir env; touch env/pyvenv.cfg; ln -s "$TOP/.git" link'
    run(shell, "a", 'touch {}; echo work | tee env/own tools/shared; ln -sfn "$TOP/.git" link', "--setup", setup)
    assert files_on(repo, "fourstate/list/a") == ["a"]
    assert kept_text(shell, repo, "tools/shared") == kept_text(shell, repo, "env/own") == ["work"]


@pytest.mark.parametrize("ending", ["git stash -q", "exit 1"])
def test_work_in_a_submodule_outlasts_the_task(shell, repo, ending):
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(repo.path), "lib")
    repo.commit("Add a submodule")
    shell.env.update({f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")})
    setup = "git -c protocol.file.allow=always submodule update --init"
    run(shell, "a", f": {{}}; cd lib; echo work > shared; {ending}", "--setup", setup, code=None)
    if ending == "exit 1":
        shell("discard", "a")
        assert kept_text(shell, repo, "lib/shared") == ["work"]
    else:
        assert repo.git("-C", worktree(shell, "a")["tree"] + "/lib", "show", "stash:shared") == "work"


def test_an_inspection_does_not_take_setups_files_for_work(shell, repo):
    run(shell, "a", ": {}; kill -9 $$", "--setup", "echo SECRET=1 > .env", code=3)
    shell("resolve", "a", "--inspect", '[ -n "$(git status --porcelain)" ] || exit 10')
    assert shell.rows()["a"]["next"] == "run"


@pytest.mark.parametrize("work", [["--", "bin/make"], ["-c", "bin/make {}", "--then", "bin/make again"]])
def test_a_program_may_be_one_that_setup_makes(shell, repo, work):
    shell.write_list("a")
    shell("run", "list.txt", "--worktree", "--setup", 'mkdir bin; cp "$(command -v touch)" bin/make', *work)
    assert "a" in files_on(repo, "fourstate/list/a")


def test_results_that_git_ignores_outlast_the_tree_and_caches_do_not(shell, repo):
    repo.write(".gitignore", text="out\nnode_modules\n.env\n")
    repo.git("commit", "-m", "Ignore more", ".gitignore")
    run(shell, "a", "mkdir out node_modules; touch out/{} node_modules/{}", "--setup", "echo SECRET=1 > .env")
    found = worktree(shell, "a")
    assert found["tree"] is None and [files_on(repo, ref) for ref in found["kept"]] == [["out/a"]]


def test_a_failed_setup_stops_the_run_and_fails_no_task(shell, repo):
    assert "no network" in run(shell, "ab", "touch {}", "--setup", "echo no network; exit 4", code=75).stderr
    assert [(row["cause"], row["next"]) for row in shell.rows().values()] == [("not started", "run"), (None, "run")]
    shell("resume", "--setup", "true")


def test_a_task_that_commits_on_a_branch_of_its_own_is_followed(shell, repo):
    commit = "git -c user.name=T -c user.email=t@example.com commit -qm mine"
    run(shell, "a", f"git switch -qc side && touch one && git add . && {commit} && touch {{}}")
    assert files_on(repo, "fourstate/list/a") == ["a", "one"]


def test_it_runs_in_the_same_subfolder_and_leaves_an_earlier_batchs_branches_alone(shell, repo):
    shell.write_list("a", "sub/list.txt")
    for more in [], ["--new"]:
        shell("run", "list.txt", "--worktree", *more, "-c", "echo $FOURSTATE_KEY > {}", cwd="sub")
    assert files_on(repo, "fourstate/list/a") == files_on(repo, "fourstate/list/a-2") == ["sub/a"]


def test_what_could_not_work_is_refused_first(shell, repo):
    shell.write("check.sh", "true")
    assert "missing from the tasks' trees" in run(shell, "a", "touch {}", "--then", "sh check.sh", code=2).stderr
    repo.git("branch", "fourstate")
    assert "git branch -m" in run(shell, "a", "touch {}", code=2).stderr
    shutil.rmtree(repo.path / ".git")
    assert "needs a git repository" in run(shell, "a", "touch {}", code=2).stderr


def test_the_list_itself_is_never_named_as_left_out(shell, repo):
    shell.write_list("ab", "new.txt")
    first = shell("run", "new.txt", "--worktree", "--max-tasks", 1, "-c", "touch {}", code=75)
    assert "left out" not in first.stderr + shell("resume").stderr


def test_a_batch_keeps_its_worktrees_when_the_flag_is_left_out(shell, repo):
    run(shell, "ab", "touch {}", "--max-tasks", 1, code=75)
    shell("run", "list.txt", "-c", "touch {}")
    assert files_on(repo, "fourstate/list/b") == ["b"] and not (repo.path / "b").exists()


def test_merge_skips_and_names_a_conflict_and_leaves_the_tree_clean(shell, repo):
    run(shell, ["a", "b", "c", "none"], "case {} in c) touch c;; none) ;; *) echo {} > shared;; esac")
    said = shell("merge", "--all", code=1).stdout.splitlines()
    assert said == [
        "a: merged into main",
        "b: skipped: it conflicts in shared",
        "c: merged into main",
        "none: it changed nothing",
    ]
    assert (repo.git("status", "--porcelain"), repo.git("show", "main:shared")) == ("", "a")
    assert (repo.path / "c").exists()
    assert shell("merge", "--all", code=1).stdout.splitlines() == said[1:2]


@pytest.mark.parametrize(
    ("script", "merged"),
    [
        ("git merge main; echo both > shared", "both"),
        ("git merge main; git checkout --ours shared", "b"),
        ("git rebase -X theirs main", "b"),
        ("git merge main; git add shared", None),  # with its conflict markers
    ],
)
def test_a_task_that_takes_in_the_users_branch_can_be_merged_and_shows_only_its_own_work(shell, repo, script, merged):
    repo.git("config", "user.name", "Test")
    repo.git("config", "user.email", "test@example.com")
    user_commits = '(cd "$TOP" && echo a > shared && touch other && git add . && git commit -qm Mine)'
    run(shell, "b", f"echo {{}} > shared; {user_commits}", "--then", script)
    done = shell("merge", "b", code=0 if merged else 1)
    assert repo.git("show", "main:shared") == (merged or "a")
    if merged:
        assert [file["path"] for file in worktree(shell, "b")["files"]] == ["shared"]
    else:
        assert "git merge fourstate/list/b" in done.stderr


def test_discard_refuses_only_work_that_is_in_the_users_branch(shell, repo):
    run(shell, ["a", "none"], "[ {} = none ] || touch {}")
    shell("merge", "--all")
    assert "git revert" in shell("discard", "a", code=2).stderr
    repo.git("reset", "--hard", "HEAD^")
    shell("discard", "a", "none")
    assert repo.git("branch", "--list", "fourstate/*") == ""


def test_work_that_undoes_what_was_merged_is_merged_too(shell, repo):
    run(shell, ["a"], "touch {}")
    shell("merge", "a")
    repo.git("switch", "fourstate/list/a")
    repo.git("revert", "--no-edit", "HEAD")
    repo.git("switch", "main")
    assert shell("merge", "a").stdout == "a: merged into main\n"
    assert not (repo.path / "a").exists()


def test_forgetting_a_batch_leaves_its_work_on_branches_and_no_tree(shell, repo):
    run(shell, ["a"], "touch {}; false", code=1)
    shell("forget", "list", "--yes")
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert files_on(repo, "fourstate/list/a") == ["a"]


def test_a_task_begins_from_those_that_it_follows_and_is_merged_after_them(shell, repo):
    shell.write("list.txt", "id,needs\nc,a b\na,\nb,\n")
    options = ["--format", "csv", "--worktree", "--after", "needs", "-j", 2]
    shell("run", "list.txt", *options, "-c", "[ {id} != c ] || cat a b > both; touch {id}")
    assert "builds on a" in shell("merge", "c", code=1).stdout
    assert [line[0] for line in shell("merge", "--all").stdout.splitlines()] == ["a", "b", "c"]
    assert shell("diff", "c").stdout.count("diff --git") == 2


def test_a_follower_does_not_bring_in_an_attempt_that_was_done_again(shell, repo):
    shell.write("list.txt", "id,needs\na,\nb,a\n")
    shell("run", "list.txt", "--format", "csv", "--worktree", "--after", "needs", "-c", "touch {id}$FOURSTATE_ATTEMPT")
    shell("resolve", "a", "--as", "rerun", "--again")
    shell("resume")
    assert "b: skipped: it builds on an earlier attempt" in shell("merge", "--all", code=1).stdout
    assert [path.name for path in repo.path.glob("[ab][12]")] == ["a2"]


def test_merge_brings_in_nothing_of_the_branch_that_the_batch_ran_from(shell, repo):
    repo.git("switch", "-c", "wip")
    repo.write("wip")
    repo.commit("Half done")
    run(shell, "a", "touch {}")
    repo.git("switch", "main")
    assert "Half done" in shell("merge", "a", code=1).stdout
    repo.git("merge", "--squash", "wip")
    repo.commit("Squashed")
    shell("merge", "a")
    repo.git("reset", "--hard", "HEAD^")
    assert "not in this branch now: a" in shell("merge", "--all").stderr


def test_a_merge_changes_neither_the_inputs_nor_the_steps_of_the_batch(shell, repo):
    repo.write("x", "y", "check.sh", text="true\n")
    repo.commit("More")
    command = ("echo : >> {}; echo : {} >> check.sh", "--then", "sh check.sh")
    run(shell, "xy", *command, "--max-tasks", 1, code=75)
    shell("merge", "--all")
    assert "changed" not in run(shell, "xy", *command).stderr


def test_merge_never_overwrites_an_uncommitted_edit(shell, repo):
    run(shell, "a", "echo {} > shared")
    repo.write("shared", text="mine\n")
    assert "skipped" in shell("merge", "a", code=1).stdout
    assert (repo.path / "shared").read_text() == "mine\n"


def test_review_logs_each_decision_and_carries_on_where_it_left_off(shell, repo):
    run(shell, "abcd", "echo answer {}; echo text {} > {}", "--then", "[ {} != b ] || { echo bad; exit 1; }", code=1)
    seen = shell("review", input="m\nd\ns\n").stdout
    assert all(text in seen for text in ["answer a", "+text a", "passed   [ {} != b ]", "│ bad"])
    assert (repo.path / "a").exists() and not (repo.path / "c").exists()
    assert repo.git("branch", "--list", "fourstate/list/b") == ""
    assert repo.git("show", "refs/fourstate/list/b/discarded-1:b") == "text b"
    seen = shell("review", input="q\n").stdout
    assert "1 of 2" in seen and "answer c" in seen
    assert "+text c" in shell("report", "-o", "-").stdout
    assert "Nothing to retry" in shell("retry", code=1).stderr
    assert "was discarded" in shell("merge", "b", code=2).stderr


KILLING_GIT = """#!/bin/sh
echo >> "$TOP/acted"
[ "$(wc -l < "$TOP/acted")" != "$KILL_AT" ] || {{ kill -9 $PPID; exit 1; }}
exec {git} "$@"
"""


@pytest.mark.parametrize("stride", [9, pytest.param(1, marks=pytest.mark.soak)])
def test_a_kill_before_any_git_command_loses_no_work_and_needs_no_clean_up(shell, repo, tmp_path_factory, stride):
    wrapper = tmp_path_factory.mktemp("bin") / "git"
    wrapper.write_text(KILLING_GIT.format(git=shutil.which("git")))
    wrapper.chmod(0o755)
    shell.write_list("a")
    for kill_at in range(10, 1000, stride):
        shell.write("acted")
        command = ["run", "list.txt", "-b", f"b{kill_at}", "--worktree", "--idempotent", "-c", "echo once >> {}"]
        path = shell.environment()["PATH"]
        shell.env |= {"PATH": f"{wrapper.parent}:{path}", "KILL_AT": str(kill_at)}
        was_killed = shell(*command, code=None).returncode
        shell.env["PATH"] = path
        shell(*command)
        assert repo.git("show", f"fourstate/b{kill_at}/a:a") == "once"
        assert len(repo.git("worktree", "list").splitlines()) == 1
        if not was_killed:
            break
    assert kill_at > 20


def test_a_slow_git_neither_times_a_task_out_nor_delays_a_result(shell, repo, tmp_path_factory):
    wrapper = tmp_path_factory.mktemp("bin") / "git"
    wrapper.write_text(f'#!/bin/sh\ncase "$*" in *status*) sleep 3;; esac\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    shell.env["PATH"] = f"{wrapper.parent}:{shell.environment()['PATH']}"
    shell.write_list("abcd")
    shell("run", "list.txt", "--workspace", ".", "-j", 4, "--timeout", "2.5s", "-c", "sleep 0.2 # {}")
    notes = [record["at"] for record in shell.records() if record["type"] == "note"]
    assert len(notes) == 4 and max(notes) - min(notes) < 3
