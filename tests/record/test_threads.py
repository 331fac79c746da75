import random
import tracemalloc

import pytest

from tapd.llm.model import (
    Conversation,
    Message,
    Opaque,
    Reply,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolResult,
)
from tapd.record.threads import Place, Threads, turns

TOOLS = (Tool("Read", "", None, {"name": "Read"}),)
SUMMARY = "The user wants the parser fixed; lexer.py is done and tests remain."
TASK = "Find every caller of parse_header and list them"


def user(*texts):
    return Message("user", tuple(map(Text, texts)))


def assistant(*texts):
    return Message("assistant", tuple(map(Text, texts)))


def claude(kind="main", agent=None, session="s1"):
    headers = {"x-claude-code-session-id": session, "x-claude-code-request-class": kind}
    return headers | ({"x-claude-code-agent-id": agent} if agent else {})


class Session:
    def __init__(self, with_ids):
        self.threads, self.with_ids, self.number = Threads(), with_ids, 0

    def send(self, messages, headers=None, prompt="You are an agent.", tools=TOOLS, continues=None):
        self.number += 1
        system = (Text(f"cch={self.number}"), Text(prompt))
        conversation = Conversation("m", system, tools, tuple(messages))
        headers = (claude() if headers is None else headers) if self.with_ids else {}
        return self.threads.place(self.number, headers, {}, conversation, continues)

    def answer(self, *blocks):
        self.threads.settle(self.number, Reply(blocks=blocks), False)
        return Message("assistant", blocks)

    def fail(self):
        self.threads.settle(self.number, None, True)

    def step(self, history, *, argument="a.py", **how):
        """One turn of a tool loop, which `history` grows by."""
        place = self.send(history, **how)
        call = ToolCall(f"call{self.number}", "Read", {"what": argument})
        result = ToolResult(call.id, (Text(f"result {self.number}"),))
        history += [self.answer(Text("On it."), call), Message("user", (result,))]
        return place

    def loop(self, steps):
        history = [user("Fix the parser")]
        for _ in range(steps):
            self.step(history)
        return history


@pytest.fixture(params=[True, False], ids=["with ids", "without ids"])
def session(request):
    return Session(request.param)


def test_a_tool_loop_is_one_chain(session):
    history = [user("Fix the parser")]
    places = [session.step(history)[:3] for _ in range(3)]
    assert places == [("main", None, "main"), ("main", 1, "main"), ("main", 2, "main")]


@pytest.mark.parametrize("seed", range(10))
def test_interleaved_sub_agents_keep_their_parents_even_with_the_same_task(session, seed):
    chance = random.Random(seed)
    tasks = [TASK, TASK, "Check the docs for stale examples"]
    main = [user("Fix the parser")]
    session.send(main)
    calls = [ToolCall(f"t{n}", "Agent", {"prompt": task}) for n, task in enumerate(tasks)]
    main += [session.answer(*calls), user("started")]
    histories = [main, *([user("<reminder>", task)] for task in tasks)]
    latest, names = {0: 1}, {0: "main"}
    for who in chance.choices(range(4), k=40):
        how = {"headers": claude("subagent", f"a{who}"), "prompt": "You help."} if who else {}
        place = session.step(histories[who], **how)
        assert place.parent == latest.get(who)
        assert place.spawned_by == (None if who in latest else 1)
        assert place.kind == ("subagent" if who else "main")
        assert place.thread == names.setdefault(who, place.thread)
        latest[who] = session.number
    assert sorted(names.values()) == ["agent-1", "agent-2", "agent-3", "main"]


def test_a_sub_agent_is_spawned_by_the_turn_that_gave_its_task(session):
    history = session.loop(1)
    session.step(history, argument=TASK)
    session.step(history, argument="Another task altogether, for later")
    place = session.send([user(f"Your task: {TASK}.")], claude("subagent", "a"), "You help.")
    assert place[:5] == ("agent-1", None, "subagent", None, 2)


def test_a_sub_agent_may_start_before_the_reply_that_asks_for_it_has_ended():
    session = Session(True)
    session.send(session.loop(1))
    assert session.send([user(TASK)], claude("subagent", "a"), "You help.").spawned_by == 2


def test_a_forked_sub_agent_starts_a_thread_of_its_own():
    session = Session(True)
    history = session.loop(1)
    session.step(history, argument=TASK)
    fork = session.send([*history, user(TASK)], claude("subagent", "a"))
    assert fork[:5] == ("agent-1", None, "subagent", None, 2)
    assert session.send(history)[:2] == ("main", 2)


def test_a_retry_has_the_parent_of_the_turn_it_repeats(session):
    history = session.loop(1)
    for attempt in (None, 2):
        assert session.send(history)[:4] == ("main", 1, "main", attempt)
        session.fail()
    assert session.step(history)[:4] == ("main", 1, "main", 3)
    assert session.step(history)[:4] == ("main", 4, "main", None)


def test_a_first_turn_that_is_retried_stays_in_its_thread(session):
    session.send([user("Hello")])
    session.answer(Thinking("and nothing else"))
    assert session.send([user("Hello")])[:4] == ("main", None, "main", 1)


def test_the_same_question_after_an_answer_is_no_retry():
    session = Session(False)
    session.send([user("Hello")])
    session.answer(Text("Hi"))
    assert session.send([user("Hello")]) == Place("main-2", None, "main")
    session.answer(Text("Good day"))
    assert session.send([user("Hello"), assistant("Hi"), user("Well?")])[:2] == ("main", 1)


def test_a_rewind_goes_back_to_the_turn_that_it_keeps(session):
    history = session.loop(5)
    rewound = [*history[:4], user("Try another way")]
    assert session.step(rewound)[:2] == ("main", 2)
    assert session.step(rewound)[:2] == ("main", 6)


def test_a_rewind_to_the_beginning_has_no_parent():
    session = Session(True)
    session.loop(2)
    assert session.send([user("Fix the lexer")])[:2] == ("main", None)


def clear_results(history):
    cleared = ToolResult("", (Text(f"cleared at {len(history)}"),))
    return [
        history[0],
        *(Message("user", (cleared,)) if m.role == "user" else m for m in history[1:]),
    ]


def drop_the_oldest(history):
    return history[-3:]


def make_up_ids(history):
    def renamed(block):
        return ToolCall("made-up", block.name, block.input) if type(block) is ToolCall else block

    return [Message(message.role, tuple(map(renamed, message.blocks))) for message in history]


def change_reminders(history):
    now = str(len(history))
    return [Message("system", (Text(now),)), user(now, "Fix the parser"), *history[1:]]


@pytest.mark.parametrize("rewrite", [clear_results, drop_the_oldest, make_up_ids, change_reminders])
def test_a_rewritten_history_keeps_its_parent(session, rewrite):
    history = session.loop(2)
    for parent in range(2, 8):
        sent = rewrite(history)
        assert session.step(sent)[:2] == ("main", parent)
        history += sent[-2:]


def test_a_compaction_stays_in_the_chain(session):
    history = session.loop(3)
    ask = user("Your task is to create a detailed summary of the conversation so far")
    assert session.send([*history, ask], claude("compaction"))[:3] == ("main", 3, "compaction")
    session.answer(Text(f"<analysis>Let me think.</analysis>\n<summary>\n{SUMMARY}\n</summary>"))
    after = [user(f"This session is being continued.\nSummary:\n{SUMMARY}")]
    assert session.step(after)[:3] == ("main", 4, "main")
    assert session.step(after)[:3] == ("main", 5, "main")


def test_a_compaction_of_the_older_part_is_the_parent_though_the_rest_is_kept(session):
    history = session.loop(5)
    how = {
        "headers": {},
        "prompt": "for distilling chat history into a structured XML",
        "tools": (),
    }
    assert session.send([*history[:5], user("Go")], **how)[:3] == ("main", 5, "compaction")
    session.answer(Text(SUMMARY))
    after = [user(SUMMARY), assistant("Got it."), *history[6:]]
    assert session.step(after)[:3] == ("main", 6, "main")
    assert session.step(after)[:2] == ("main", 7)


def test_a_compaction_may_send_the_history_as_one_text(session):
    session.loop(2)
    how = {"prompt": "You are a context summarization assistant.", "tools": ()}
    headers = {"x-claude-code-session-id": "s1"}
    assert session.send([user("[User]: Fix")], headers, **how)[:3] == ("main", 2, "compaction")
    session.answer(Text(SUMMARY))
    assert session.send([user(f"<summary>{SUMMARY}</summary>")], headers)[:3] == ("main", 3, "main")


def test_an_encrypted_compaction_is_followed():
    session = Session(False)
    history = session.loop(2)
    trigger = Message("user", (Opaque("compaction_trigger", {}),))
    assert session.send([*history, trigger]).kind == "compaction"
    packed = session.answer(Opaque("compaction", {"encrypted_content": "gAAAA" + "x" * 9000}))
    assert session.send([history[0], packed, user("Go on")])[:3] == ("main", 3, "main")


def test_a_compaction_that_nothing_marks_is_told_by_its_summary():
    session = Session(False)
    session.send([*session.loop(2), user("Sum up")])
    session.answer(Text(SUMMARY))
    assert session.send([user(f"So far: {SUMMARY}")])[:2] == ("main", 3)


@pytest.mark.parametrize("prompt", ["You are a title generator.", "Write a short title for this."])
def test_a_title_that_comes_first_does_not_become_the_main_thread(session, prompt):
    title = session.send([user("Fix")], claude("auxiliary"), prompt, ())
    session.answer(Text("Fixing"))
    assert title[:3] == ("side-1", None, "side")
    assert session.step([user("Fix")])[:4] == ("main", None, "main", None)


def test_side_calls_that_borrow_the_history_are_nobodys_parent(session):
    history = session.loop(2)
    suggestion = session.send([*history, user("[SUGGESTION MODE: next?]")], claude("auxiliary"))
    session.answer(Text("run the tests"))
    check = session.send(history, claude("auxiliary"), "Who speaks next?", ())
    session.answer(Text("model"))
    assert [suggestion[:3], check[:3]] == [("side-1", None, "side"), ("side-2", None, "side")]
    assert session.step(history)[:4] == ("main", 2, "main", None)
    assert session.step(history)[:2] == ("main", 5)


def test_each_session_of_an_agent_is_a_thread():
    session = Session(True)
    history = session.loop(1)
    assert session.send(history, claude(session="s2")) == Place(
        "main-2", None, "main", None, None, "s2"
    )


def test_a_request_that_names_a_reply_continues_its_turn(session):
    session.loop(3)
    assert session.send([user("only what is new")], continues=2)[:2] == ("main", 2)


def test_conversations_that_share_their_examples_stay_apart():
    session = Session(False)
    for number, question in enumerate(["2+2", "3+3", "4+4"], 1):
        place = session.send([user("1+1"), assistant("2"), user(question)], tools=())
        session.answer(Text("2"))
        assert place[1:3] == (None, "main"), number


def test_a_call_that_cannot_be_read_is_placed_by_its_ids_alone():
    threads = Threads()
    assert threads.place(1, {}, None, None, None) == Place("unread", None, "main")
    assert threads.place(2, claude(), None, None, None)[:2] == ("main", None)
    threads.settle(2, None, True)
    assert threads.place(3, claude(), None, None, None)[:4] == ("main", 2, "main", None)


def test_names_that_an_earlier_recorder_gave_are_not_given_again():
    threads = Threads(taken=["main", "main-2"])
    assert threads.place(9, {}, {}, Conversation(messages=(user("Hi"),)), None).thread == "main-3"


def test_memory_is_flat_over_unrelated_conversations(monkeypatch):
    monkeypatch.setattr(turns, "MOST_TURNS", 100)
    session = Session(True)

    def held_after(calls):
        for _ in range(calls):
            name = f"question {session.number}"
            session.step([user(name)], argument=f"the {name}", headers=claude(session=name))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        held = [held_after(150) for _ in range(20)]
    finally:
        tracemalloc.stop()
    # Any one reading may catch a table just after it has doubled.
    assert min(held[-5:]) < max(held[5:10]) * 1.2
