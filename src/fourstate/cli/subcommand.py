"""What every subcommand does with its words before click parses them."""

from __future__ import annotations

from collections.abc import Iterator

import click


class Subcommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: one for one in self.get_params(ctx) if isinstance(one, click.Option) for name in one.opts}
        words = list(args)
        for at, option in _flags_among(args, options):
            # Click first takes a short flag for a misspelt long one, and its search for that costs over 2 ms.
            words[at] = max(option.opts, key=len)
            value = "" if option.is_flag else "".join(args[at + 1 : at + 2])
            if value.startswith("--") and value in options:  # as in `-b $UNSET --dry-run`, which would run it all
                joined = f"{words[at]}={value}" if words[at].startswith("--") else words[at] + value
                raise click.UsageError(
                    f"{args[at]} needs a value, and {value} is a flag. If that is the value, write {joined}.", ctx
                )
        return super().parse_args(ctx, words)


def _flags_among(words: list[str], options: dict[str, click.Option]) -> Iterator[tuple[int, click.Option]]:
    """The places of those that stand alone, as far as they can be told from values."""
    at = 0
    while at < len(words):
        word = words[at]
        if option := options.get(word):
            yield at, option
            at += 0 if option.is_flag else 1
        elif word.startswith("-") and not _is_complete(word, options):
            return
        at += 1


def _is_complete(word: str, options: dict[str, click.Option]) -> bool:
    """Whether it surely takes no value from the next word. `-qc` does, and `-qk`, `-j4` and `--jobs=4` do not."""
    if word.startswith("--"):
        return "=" in word
    for at, letter in enumerate(word[1:], 2):
        option = options.get(f"-{letter}")
        if option is None:
            return False
        if not option.is_flag:
            return at < len(word)
    return True
