"""Shell completion, where tapd's words differ from those that click expects."""

from click import shell_completion
from click.shell_completion import CompletionItem, ShellComplete


class _Completion(ShellComplete):
    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        if [*args, incomplete][0].startswith("-"):  # `run` may be left out
            args = ["run", *args]
        return super().get_completions(args, incomplete)


class _Bash(_Completion, shell_completion.BashComplete):
    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        """bash takes `SESSION:N` for three words, and replaces only what follows the colon."""
        words: list[str] = []
        for word in [*args, incomplete]:
            if words and (word == ":" or (word and words[-1].endswith(":"))):
                words[-1] += word
            else:
                words.append(word)
        offers = super().get_completions(words[:-1], words[-1])
        for offer in offers if words[-1] != incomplete else ():
            offer.value = offer.value.rpartition(":")[2]
        return offers


class _Zsh(_Completion, shell_completion.ZshComplete):
    pass


class _Fish(_Completion, shell_completion.FishComplete):
    pass


def register() -> None:
    for shell in (_Bash, _Zsh, _Fish):
        shell_completion.add_completion_class(shell)
