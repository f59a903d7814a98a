import pytest
from openai.types.chat import ChatCompletionMessage

from cacheledger_client import diff, fingerprint
from tests.client.stand_ins import (
    BREAKPOINT,
    POLICY,
    QUESTION,
    chat_request,
    messages_request,
    responses_request,
    text,
    tool,
)

TOOLS = [tool("find"), tool("refund")]
BASE = messages_request(tools=TOOLS)
REPLY = {"role": "assistant", "content": "On its way."}
MARKED_QUESTION = {"role": "user", "content": [text(QUESTION["content"], **BREAKPOINT)]}


def changed_segments(old, new, **options):
    before, after = fingerprint(old, **options), fingerprint(new, **options)
    changed = {name for name, _ in before["segments"].items() ^ after["segments"].items()}
    return changed | ({"prefix"} if before["prefix"] != after["prefix"] else set())


@pytest.mark.parametrize(
    ("change", "segment", "said"),
    [
        ({"system": [text(POLICY + " ", **BREAKPOINT)]}, "system", "only white space or invisible characters differ"),
        ({"system": [text(POLICY.replace(" ", "\u00a0", 1), **BREAKPOINT)]}, "system", "<NO-BREAK SPACE>"),
        ({"system": [text("\u200b" + POLICY, **BREAKPOINT)]}, "system", "<ZERO WIDTH SPACE>"),
        ({"system": [text(POLICY.replace("e", "е", 1), **BREAKPOINT)]}, "system", "<CYRILLIC SMALL LETTER IE>"),
        ({"system": [text(POLICY + "\r\nNew", **BREAKPOINT)]}, "system", "\\r\\nNew"),
        ({"system": [text(POLICY), text("More", **BREAKPOINT)]}, "system", "system[1]: a block was added"),
        ({"tools": TOOLS[::-1]}, "tools", "the same tools in another order\n  - find, refund\n  + refund, find"),
        ({"tools": [*TOOLS, tool("cancel")]}, "tools", "other tools (+cancel)"),
        (
            {"tools": [tool("find"), tool("refund", ("reason", "order"))]},
            "tools",
            "tools[1].input_schema.properties: the same keys in another order",
        ),
        ({"output_config": {"format": {"type": "json_schema"}}}, "schema", "output_config.format: a block was added"),
    ],
)
def test_a_change_to_the_prefix_changes_its_segment_alone_and_diff_makes_it_plain(change, segment, said):
    assert changed_segments(BASE, BASE | change) == {"prefix", segment}
    difference = diff(BASE, BASE | change)
    assert difference.segment == segment
    assert said in str(difference)


@pytest.mark.parametrize(
    "change",
    [
        {"max_tokens": 9, "temperature": 1},
        {"system": POLICY},
        {"system": [{"text": POLICY, "cache_control": {"type": "ephemeral", "ttl": "1h"}, "type": "text"}]},
        {"system": [text(POLICY, **BREAKPOINT), text("It is 09:30.")]},
        {"tools": [tool("find"), tool("refund") | BREAKPOINT]},
        {"messages": [QUESTION, REPLY, MARKED_QUESTION]},
        {"messages": [MARKED_QUESTION]},
    ],
)
def test_what_leaves_the_cached_text_alone_changes_nothing(change):
    assert changed_segments(BASE, BASE | change) == set()
    assert diff(BASE, BASE | change) is None


def test_the_conversation_is_a_segment_and_joins_the_prefix_only_when_declared_stable():
    other = BASE | {"messages": [{"role": "user", "content": "Another question"}]}

    assert changed_segments(BASE, other) == {"history"}
    assert changed_segments(BASE, other, stable_messages=1) == {"prefix", "messages"}
    assert diff(BASE, other) is None
    assert diff(BASE, other, history=True).path == "messages[0].content"
    assert diff(BASE, BASE | {"messages": [QUESTION, REPLY]}, history=True) is None


def test_system_text_between_two_breakpoints_is_a_segment_outside_the_prefix():
    old, new = (messages_request([text(POLICY, **BREAKPOINT), text(name)], **BREAKPOINT) for name in ("Ann", "Bo"))

    assert changed_segments(old, new) == {"context"}


def test_a_second_system_message_can_be_declared_dynamic():
    old, new = (chat_request() for _ in range(2))
    new["messages"].insert(1, {"role": "system", "content": "It is 09:30."})

    assert "prefix" in changed_segments(old, new)
    assert "prefix" not in changed_segments(old, new, stable_messages=1)


def test_one_system_prompt_has_one_fingerprint_in_all_three_apis():
    assert len({fingerprint(make())["prefix"] for make in (chat_request, responses_request, messages_request)}) == 1


def test_fingerprints_depend_on_the_key_and_not_on_the_process(run_app, monkeypatch):
    replica = run_app(f"print(fingerprint({BASE})['prefix'])", FINGERPRINT_KEY="shared").stdout.strip()

    assert replica == fingerprint(BASE, key="shared")["prefix"] != fingerprint(BASE, key="other")["prefix"]
    monkeypatch.setenv("CACHELEDGER_API_KEY", "cl_own.shared")
    assert fingerprint(BASE)["prefix"] == replica


def test_fingerprints_use_a_key_that_is_given_in_code(run_app):
    app = run_app(f"configure(fingerprint_key='in code'); print(fingerprint({BASE})['prefix'])")

    assert app.stdout.strip() == fingerprint(BASE, key="in code")["prefix"]


def test_a_conversation_may_hold_the_sdks_own_objects():
    request = chat_request()
    request["messages"].append(ChatCompletionMessage(**REPLY))

    assert fingerprint(request) == fingerprint(chat_request())


def test_diff_as_a_command_names_the_line_and_notices_another_model(command):
    assert command("diff", chat_request(), chat_request()) == (0, "The prefixes are equal.\n")
    assert command("diff", chat_request("One\nTwo 1"), chat_request("One\nTwo 2")) == (
        1,
        "messages[0].content: the text differs, from line 2, column 5\n  - One\\nTwo 1\n  + One\\nTwo 2\n",
    )
    assert "cached apart" in command("diff", chat_request(), chat_request(model="gpt-5"))[1]
