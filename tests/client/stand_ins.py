"""A stand-in for the server's intake, and requests to send through the SDKs."""

import gzip
import json
import time

from tests.support.local_server import Handler, LocalServer

SECRET = "MARKER-never-leaves"
POLICY = f"{SECRET} " + "Answer from the returns policy. " * 200
CLAUDE, GPT = "claude-sonnet-4-5", "gpt-4o"
QUESTION = {"role": "user", "content": f"Where is my parcel? {SECRET}"}
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def text(content, **more):
    return {"type": "text", "text": content, **more}


def tool(name, properties=("order", "reason")):
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in properties}}
    return {"name": name, "description": f"Calls {name}.", "input_schema": schema}


def messages_request(system=POLICY, **more):
    blocks = [text(system, **BREAKPOINT)] if isinstance(system, str) else system
    return {"model": CLAUDE, "max_tokens": 50, "system": blocks, "messages": [QUESTION], **more}


def chat_request(system=POLICY, **more):
    return {"model": GPT, "messages": [{"role": "system", "content": system}, QUESTION], **more}


def responses_request(system=POLICY, **more):
    return {"model": GPT, "instructions": system, "input": QUESTION["content"], **more}


class IntakeHandler(Handler):
    def do_POST(self):
        intake, body = self.server, self.read_body()
        intake.attempts.append((time.monotonic(), self.path))
        if intake.replies:
            return self.reply(*intake.replies.pop(0))
        lines = gzip.decompress(body).splitlines()
        if intake.down or len(lines) > intake.largest_batch:
            return self.reply(503 if intake.down else 413, {})
        intake.events += map(json.loads, lines)
        return self.reply(200, {"accepted": len(lines), "updated": 0, "duplicates": 0, "rejected": []})


class StandInIntake(LocalServer):
    """Keeps every event that it is sent, repeats included."""

    def __init__(self, handler=IntakeHandler):
        super().__init__(handler)
        self.events, self.attempts = [], []
        self.replies = []  # (status, body, headers) to answer the next requests with.
        self.down = False
        self.largest_batch = 50_000

    @property
    def ids(self):
        return [event["id"] for event in self.events]
