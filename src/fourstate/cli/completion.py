"""`completion`: the script with which a shell completes the command."""

from __future__ import annotations

import click

from fourstate.cli.subcommand import Subcommand

# click's own script needs bash 4.4, and macOS has 3.2.
_BASH_COMPLETION = """\
_fourstate_completion() {
    local answers kind value
    answers=$(env COMP_WORDS="${COMP_WORDS[*]}" COMP_CWORD="$COMP_CWORD" _FOURSTATE_COMPLETE=bash_complete "$1")
    COMPREPLY=()
    while IFS=, read -r kind value; do
        if [ "$kind" = plain ]; then
            COMPREPLY[${#COMPREPLY[@]}]=$(printf %q "$value")
        fi
    done <<< "$answers"
}
complete -o default -F _fourstate_completion fourstate"""


@click.command("completion", cls=Subcommand)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion_command(shell: str) -> int:
    """Print the script that completes commands, options, batches and ids.

    \b
    Example, for ~/.bashrc:
      eval "$(fourstate completion bash)"
    """
    if shell == "bash":
        click.echo(_BASH_COMPLETION)
        return 0
    from click.shell_completion import shell_complete

    root = click.get_current_context().find_root().command
    return shell_complete(root, {}, "fourstate", "_FOURSTATE_COMPLETE", f"{shell}_source")
