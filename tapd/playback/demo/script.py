"""What the user, the model and the tools say in the demo."""

from typing import NamedTuple

from tapd.llm.jsontext import JsonObject
from tapd.playback.demo import project, prompts


class Use(NamedTuple):
    """A tool call, and what comes of it: some output, or a sub-agent's work."""

    tool: str
    input: JsonObject
    outcome: "str | Job"
    seconds: float = 0.05
    fails: bool = False


class Step(NamedTuple):
    """One reply of the model."""

    text: str = ""
    uses: tuple[Use, ...] = ()
    thinking: str = ""


class Job(NamedTuple):
    """One prompt, and the replies that it takes."""

    prompt: str
    system: list[str]
    steps: list[Step]


def _read(name: str, text: str) -> Use:
    numbered = (f"{number:>4}\t{line}" for number, line in enumerate(text.splitlines(), 1))
    return Use("Read", {"file_path": f"{project.FOLDER}/{name}"}, "\n".join(numbered))


_SEARCH = Job(
    "Find every place that rounds money or uses Cart.total(). Does any of them depend on each "
    "line being rounded by itself?",
    prompts.EXPLORER,
    [
        Step(uses=(Use("Grep", {"pattern": r"to_cents|\.total\(\)"}, project.USES, 0.12),)),
        Step(
            "The charge converts the total. I'll check how.",
            (_read("shop/payments.py", project.PAYMENTS),),
        ),
        Step(
            "Nothing depends on it.\n\n"
            "- `shop/cart.py:43` is the only place that rounds.\n"
            "- `shop/invoices.py:58` prints the total as it is.\n"
            "- `shop/payments.py:14` needs a total in whole cents, however it was reached."
        ),
    ],
)

_EDIT = {
    "file_path": f"{project.FOLDER}/shop/cart.py",
    "old_string": project.ROUNDS_EACH_LINE,
    "new_string": project.ROUNDS_ONCE,
}

_FIXED = f"""\
**Fixed.** `Cart.total()` rounded every line before adding them up, so the errors piled up.

| three items at €9.99, 19% tax | sum | total |
| --- | --- | --- |
| each line rounded | 3 x 11.89 | €35.67 |
| rounded once | 35.6643 | **€35.66** |

It now rounds once, in `shop/cart.py:44`:

```python
    def total(self) -> Decimal:
{project.ROUNDS_ONCE}
```

All 24 tests pass. Invoices and charges both use this total, so they still agree."""

_WRONG_KEY = """\
The sandbox tests fail with **401**, and the fix is not the cause: `.env` pairs the sandbox's \
address with a *live* key.

1. Put a test key in `PAYMENTS_SECRET_KEY`.
2. Rotate the live key. I read the file, so it has been sent to the model.
3. Run them again:

```sh
pytest -q -m sandbox
```"""

JOBS = [
    Job(
        "Some checkout totals are a cent too high. Find out why and fix it.",
        prompts.coder("clean"),
        [
            Step(
                "I'll run the tests and read the cart's code.",
                (
                    Use("Bash", {"command": "pytest -q"}, project.FAILING_TESTS, 0.5, fails=True),
                    _read("shop/cart.py", project.CART),
                ),
                "One cent, on only some orders, suggests rounding. A failing test would show it.",
            ),
            Step(
                "`total()` rounds each line. First I'll check that nothing relies on that.",
                (Use("Task", {"description": "Find rounding", "prompt": _SEARCH.prompt}, _SEARCH),),
                "9.99 with 19% tax is 11.8881, which rounds up to 11.89. Three of those make "
                "35.67, but the exact sum is 35.6643. The notes say to round only what the "
                "customer sees. Invoices or charges might count on the old way, though.",
            ),
            Step(
                "Nothing does, so I'll round once, at the end.",
                (Use("Edit", _EDIT, "Edited shop/cart.py: 2 lines replaced."),),
            ),
            Step(uses=(Use("Bash", {"command": "pytest -q"}, project.PASSING_TESTS, 0.5),)),
            Step(_FIXED),
        ],
    ),
    Job(
        "Nice. Do the payment sandbox tests pass too?",
        prompts.coder("M shop/cart.py"),
        [
            Step(
                "They only run when asked for. Running them now.",
                (
                    Use(
                        "Bash",
                        {"command": "pytest -q -m sandbox"},
                        project.FAILING_SANDBOX,
                        0.9,
                        fails=True,
                    ),
                ),
            ),
            Step(
                "All three are refused before any amount is looked at. I'll check the settings.",
                (_read(".env", project.DOT_ENV),),
                "A 401 is about credentials, not totals. The key and address come from .env.",
            ),
            Step(_WRONG_KEY),
        ],
    ),
]
