"""What every subcommand does with its words before click parses them."""

from __future__ import annotations

import click


class Subcommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: one for one in self.get_params(ctx) if isinstance(one, click.Option) for name in one.opts}
        words = list(args)
        unread = enumerate(args)
        for at, word in unread:
            if word == "--":
                break
            if word in options:
                # Click first takes a short flag for a misspelt long one, and its search for that costs over 2 ms.
                words[at] = _longest_name(options[word])
            if option := _awaiting_a_value(word, options):
                _, value = next(unread, (at, ""))
                if value.startswith("--") and value.partition("=")[0] in options and not ctx.resilient_parsing:
                    raise click.UsageError(_about_a_swallowed_flag(_longest_name(option), value), ctx)
        return super().parse_args(ctx, words)


def _longest_name(option: click.Option) -> str:
    return max(option.opts, key=len)


def _awaiting_a_value(word: str, options: dict[str, click.Option]) -> click.Option | None:
    """The option whose value is the next word. `--jobs` and `-qj` have one, and `-qk`, `-j4` and `--jobs=4` do not."""
    is_a_bundle = word.startswith("-") and not word.startswith("--")
    names = [f"-{letter}" for letter in word[1:]] if is_a_bundle else [word]
    for count, name in enumerate(names, 1):
        if name in options and not options[name].is_flag:
            return options[name] if count == len(names) else None
    return None


def _about_a_swallowed_flag(name: str, flag: str) -> str:
    """As in `-b $UNSET --dry-run`, which would really run the tasks."""
    joined = f"{name}={flag}" if name.startswith("--") else name + flag
    return f"{name} needs a value, and {flag} is a flag. If that is the value, write {joined}."
