import pytest

from tests.support.agents import Agent
from tests.support.launching import tapd


def offered(*words):
    typed = {"COMP_WORDS": "\n".join(["tapd", *words]), "COMP_CWORD": str(len(words))}
    lines = tapd(env={"_TAPD_COMPLETE": "bash_complete", **typed}).stdout.split()
    return [line.removeprefix("plain,") for line in lines]


@pytest.mark.parametrize(
    ("words", "offers"),
    [
        (["diff", "last", ":"], ["1", "2"]),
        (["diff", "last", ":", "1", "last", ":", "2"], ["2"]),
        (["--no-viewer", "--mo"], ["--mode"]),
    ],
)
def test_bash_completes_turns_and_the_options_of_a_run(words, offers):
    with Agent() as agent:
        agent.step()
        agent.step()
    assert offered(*words) == offers
