"""A session with some of everything that the viewer shows."""

import time
from base64 import b64encode

from tapd_viewer import assets
from tests.support.recording import Planter, asking, saying, streaming

ID = "5ca1ab1e0001"
KEY = "-".join(["sk", "ant", "api03", "Zx9Q" * 23 + "AA"])
IMAGE = b64encode((assets.PAGE / "icon.png").read_bytes()).decode()
SOURCE = "".join(f"def step_{n}():\n    return {n}\n" for n in range(2000)) + "# the last line"
RULES = "".join(f"- Rule {n}\n" for n in range(30))
ANSWER = "## Fixed\n\nIt is **done**.\n\n```python\nif ready:  # 中文\n    go()\n```"
TOOLS = [
    {"name": name, "description": f"The {name} tool.", "input_schema": {"type": "object"}}
    for name in ("Read", "Edit", "Agent", "mcp__tracker__create_issue")
]


def text(words):
    return {"type": "text", "text": words}


def use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result(call_id, content):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def plant(root):
    """Turn 3 is a sub-agent's, 4 fails, 5 edits, 7 misses the cache, and 8 is streamed."""
    with Planter(root, ID, time.time() - 60, project="/home/dev/shop") as planted:
        history, cached = [], 0

        def request(hour=10):
            system = [
                text(f"{RULES}It is {hour} o'clock.") | {"cache_control": {"type": "ephemeral"}}
            ]
            return asking(*history, system=system, tools=TOOLS, temperature=0.25)

        def turn(told, *said, hour=10, reads=True):
            nonlocal cached
            history.extend([told] if told else [])
            read, cached = cached * reads, cached + 5000
            usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": cached - read}
            reply = saying(*said, **usage)
            planted.call(request(hour), reply, headers={"x-api-key": KEY, "x-note": "it's $HOME"})
            history.append(reply["content"])

        image = {"type": "base64", "media_type": "image/png", "data": IMAGE}
        turn(
            [
                text("<system-reminder>\nBe brief.\n</system-reminder>"),
                text("Fix the pruning bug."),
                {"type": "image", "source": image},
            ],
            {"type": "thinking", "thinking": "The module comes first.", "signature": "c2ln"},
            use("t1", "Read", file_path="/home/dev/shop/prune.py"),
            use("t2", "Read", file_path="/home/dev/shop/.env"),
        )
        task = "Find every caller of choose() and report on it."
        turn(
            [result("t1", SOURCE), result("t2", f"ANTHROPIC_API_KEY={KEY}")],
            use("t3", "Agent", prompt=task),
        )
        helper = {"model": "claude-haiku-4-5"}
        planted.call(
            asking(task, system="You search.", tools=TOOLS[:1], **helper),
            saying("One caller.") | helper,
        )
        history.append([result("t3", "One caller.")])
        overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}
        planted.call(request(), overloaded, status=529)
        edit = {"old_string": "if old:\n    drop()", "new_string": "if old and idle:\n    drop()"}
        turn(None, use("t4", "Edit", file_path="/home/dev/shop/prune.py", **edit))
        turn([result("t4", "Updated.")], ANSWER)
        turn("Now the changelog.", "Which version?", hour=11, reads=False)
        history.append("The next one.")
        events = streaming("All ", "finished.")
        events[0]["message"]["usage"]["cache_read_input_tokens"] = cached
        planted.call(request(11), events)
