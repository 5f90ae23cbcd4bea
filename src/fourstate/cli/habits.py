"""What people type from habit with GNU parallel: `:::`, and its flags."""

from __future__ import annotations

import re
import shlex

from msgspec.structs import replace

from fourstate.api.lists import Source
from fourstate.errors import UsageError

SEPARATORS = (":::", ":::+", "::::", "::::+")

_OTHER_NAMES = {
    "-P": "-j",
    "--maxprocs": "--jobs",
    "--dryrun": "--dry-run",
    "--dr": "--dry-run",
    "--keeporder": "-k",
    "--colsep": "--colsep",
}
_SO_ALREADY = (
    "--group --progress --eta --bar --silent --nokeeporder --nok --willcite --nonotice --nn --gnu --norunifempty"
)
_LINK = ("--link", "--xapply")

_ALWAYS_LOGGED = "is always on here: the log is in .fourstate/, and typing the command again carries on"
_EQUIVALENTS = {
    "--joblog --jl --resume": _ALWAYS_LOGGED + ". To read a joblog, see `fourstate audit`",
    "--resume-failed --retryfailed": "is --retry-failed here",
    "--results --result --res --files --output-as-files --outputasfiles": (
        "is always on here: see `fourstate output`, `show` and `export`"
    ),
    "--delay": "is --rate here, as in --rate 30/min for a delay of 2 seconds",
    "--halt --halt-on-error --haltonerror": "is --halt-after N here, for N tasks in a row that end badly alike",
    "-u --ungroup --line-buffer --linebuffer --line-buffered --lb --latest-line --ll": "is --stream here",
    "-P": "is -j here",
    "--citation -r": "is not needed here. Leave it out",
    "-a --arg-file": "is the first argument here: fourstate run FILE -- COMMAND, or :::: FILE",
    "-v -t --verbose": "is not supported. --dry-run shows the commands, and --tag says whose output is whose",
    "--header": "is --header-row 1 here. A header needs no flag once the command names one of its columns",
    "--skip-first-line": "is --header-row 1 here",
    "--csv": "is --format csv here, with --no-header if the first line is a task",
    "--tagstring --tag-string --ctag --ctagstring": "is not supported. --tag starts each line with its task",
    "--quote": "is not needed here: no shell reads a command after --",
    "-I -i --replace --extensionreplace --er --bnr --dnr --bner --seqreplace --slotreplace --rpl --plus --parens "
    "--basenamereplace --dirnamereplace --basenameextensionreplace": (
        "is not supported. The placeholders are {} {.} {/} {//} {/.} {#} {%} {1} and {column}; -c can work out others"
    ),
    "-d": "is not supported. Tasks end with a line break, or with NUL under -0; `tr` can change others",
    "--wd --workdir --work-dir": "is not supported. Change folder first, or in the script: -c 'cd DIR && …'",
    "--env --record-env": "is not needed here: tasks get the whole environment, with the functions of `export -f`",
    "--nice": "is not supported. Put nice before the command: -- nice COMMAND",
    "--shuf": "is not supported. Pipe the list through `shuf`",
    "--bg": "is --detach here",
    "--pipe --spreadstdin --pipepart --pipe-part --block --block-size --recstart --recend --round-robin --round --tee "
    "--cat --fifo --regex --remove-rec-sep --rrs --block-timeout --bt": (
        "is not supported: a task is a line or a row. Cut the input with `split`, and list the pieces"
    ),
    "-X -m --xargs -n -N -L -l -s --max-args --max-replace-args --max-lines --max-chars": (
        "is not supported: a task is one line or row. Join lines first, as with `paste - -`, and give --colsep '\\t'"
    ),
    "-S --sshlogin --sshloginfile --slf --onall --nonall --transfer --transferfile --return --cleanup --trc --basefile "
    "--bf --ssh --sshdelay --filter-hosts --controlmaster -M --sql --sqlmaster --sqlworker --sqlandworker "
    "--filter-host --transfer-files --tf --rsync-opts --hgrp --hostgrp --hostgroup --hostgroups": (
        "is not supported. Start a runner on each host, with --join and a shared --store"
    ),
    "--load --memfree --memsuspend --noswap --limit --semaphore --sem --fg --tmux --trim --compress --tmpdir "
    "--shebang --shellquote --shell-quote --embed --filter --template --tmpl --termseq --term-seq --interactive -p -E "
    "-e --eof -x --exit -o --open-tty --arg-sep --arg-file-sep --profile -J --color --color-failed --shard --bin "
    "--group-by --regexp --number-of-cores --number-of-cpus --use-cores-instead-of-threads --process-slot-var "
    "--debug -D -g -U -B -W -T -H -Y --tmux-pane --max-line-length-allowed --number-of-sockets --number-of-threads "
    "--use-sockets-instead-of-threads --use-cpus-instead-of-cores --colour --colour-failed --color-fail --colour-fail "
    "--cf --ctrl-c --no-ctrl-c --tempdir --compress-program --use-compress-program --decompress-program --tollef --bug "
    "--use-decompress-program --total-jobs --total --linkinputsource --xapplyinputsource --show-limits --min-version "
    "--semaphore-timeout --st --semaphore-name --hashbang --shell-completion --parset --session": ("is not supported"),
}


def in_our_words(flag: str, words: list[str], sources: list[Source]) -> tuple[list[str], list[Source]] | None:
    """The same without the last use of one of parallel's flags, if we can do just what it does."""
    name = _without_hyphens(flag)
    places = [at for at, word in enumerate(words) if word.partition("=")[0] == flag or word[:2] == flag]
    if not places:  # it is in a bundle, such as -kP4
        return None
    before, (word, *after) = words[: places[-1]], words[places[-1] :]
    if name in _OTHER_NAMES:
        return [*before, word.replace(flag, _OTHER_NAMES[name], 1), *after], sources
    if word != flag:
        return None
    if name in _SO_ALREADY.split():
        return before + after, sources
    if name == "--header" and after[:1] == [":"]:
        return [*before, "--header-row", "1", *after[1:]], sources
    if name in ("-a", "--argfile") and after:
        return before + after[1:], [Source(file=after[0]), *sources]
    if name in _LINK:
        return [*before, *after], [replace(source, repeats=True) for source in sources]
    return None


def answer_for(flag: str) -> str | None:
    """What to tell somebody who typed one of parallel's flags."""
    for flags, answer in _EQUIVALENTS.items():
        if _without_hyphens(flag) in map(_without_hyphens, flags.split()):
            return f"GNU parallel's {flag} {answer}."
    return None


def _without_hyphens(flag: str) -> str:
    """parallel takes --skip-first-line and --skipfirstline alike."""
    return flag[:2] + re.sub("[-_]", "", flag[2:])


def notes_on_shared_flags(own_words: list[str], command: list[str], has_sources: bool) -> list[str]:
    """The flags that parallel has too, with another meaning, where it looks as if that was the one in mind."""
    notes = []
    needs_quoting = any(shlex.quote(word) != word for word in (re.sub(r"\{.*?\}", "x", word) for word in command))
    is_quiet = any(re.fullmatch("-[0k]*q[0k]*(j.*)?", word) for word in own_words)
    if is_quiet and (has_sources or needs_quoting):
        notes.append("-q is short for --quiet, which hides the tasks' output. GNU parallel's -q is never needed here.")
    if has_sources and any(word.startswith("--retries") for word in own_words):
        notes.append("--retries counts the attempts after the first, so it allows one more than GNU parallel's does.")
    if "--wait" in own_words and has_sources and not any(word.startswith("--agent") for word in own_words):
        notes.append("--wait waits for a usage limit to pass. It is not GNU parallel's, which waits for a semaphore.")
    return notes


def notes_on_values(sources: list[Source]) -> list[str]:
    if any("\n" in value for source in sources for value in source.values):
        return [
            "A value after ::: has several lines, and is one task. For a task each, as in GNU parallel, pipe it in."
        ]
    return []


def take_sources(words: list[str]) -> tuple[list[str], list[Source]]:
    """The words before the first `:::` or `::::`, and the sources from there on."""
    starts = [at for at, word in enumerate(words) if word in SEPARATORS]
    sources: list[Source] = []
    for start, end in zip(starts, [*starts[1:], len(words)], strict=False):
        separator = words[start]
        values = words[start + 1 : end]
        is_linked = separator.endswith("+")
        if not values:
            raise UsageError(f"Nothing follows {separator}, so there is nothing to run.")
        if separator.startswith("::::"):
            sources += [Source(file=file, is_linked=is_linked) for file in values]
        else:
            sources.append(Source(values=values, is_linked=is_linked))
    if sources:
        sources[0] = replace(sources[0], is_linked=False)  # there is nothing before it
    return words[: starts[0]] if starts else words, sources
