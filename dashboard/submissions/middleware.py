"""Gives a form one effect, however often it is sent.

Django masks the CSRF token anew for every page that it renders. So two requests with the same token, address and
fields are one form, sent twice. The second waits for the first, and gets its answer without reaching the view.
"""

import hashlib
import re
from collections.abc import Callable
from typing import Any

import msgspec
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CSRF_TOKEN_LENGTH

from dashboard.submissions import returning
from dashboard.submissions.answers import Answer
from dashboard.submissions.models import Receipt
from ingest.encryption import decrypt, encrypt
from ingest.locks import held

WRITE = re.compile(r"\b(INSERT INTO|UPDATE \S+ SET|DELETE FROM)\b")


class OncePerFormMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.method != "POST" or len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
            return self.get_response(request)
        key = _key_of(request)
        digest = hashlib.sha256(key.encode()).hexdigest()
        with held(f"form {digest}"):
            receipt, is_new = Receipt.objects.get_or_create(digest=digest)
            if is_new:
                return self._first_answer(request, receipt, key)
        if isinstance(stored := decrypt(receipt.answer, key), str) and stored:
            return msgspec.json.decode(stored, type=Answer).again(request)
        return returning.interrupted(request)

    def _first_answer(self, request: HttpRequest, receipt: Receipt, key: str) -> HttpResponse:
        session_before, watch = request.session.session_key, WriteWatch()
        with connection.execute_wrapper(watch):
            response = self.get_response(request)
        # A preview, a refusal or a wrong password is judged anew each time.
        if not watch.has_written or not ("Location" in response or request.user.is_authenticated):
            receipt.delete()
        elif response.status_code < 500:
            answer = Answer.of(request, response, session_before)
            receipt.answer = encrypt(msgspec.json.encode(answer).decode(), key)
            receipt.save()
        return response


class WriteWatch:
    """Notes whether Django sends the database a statement that writes."""

    has_written = False

    def __call__(self, execute: Callable, sql: str, *arguments: Any) -> Any:
        self.has_written = self.has_written or bool(WRITE.search(str(sql)))
        return execute(sql, *arguments)


def _key_of(request: HttpRequest) -> str:
    """A hash of all that was sent. It is never stored, so only the browser that has the form can open its answer."""
    key = hashlib.sha256(repr((request.get_full_path(), sorted(request.POST.lists()))).encode())
    for field, files in sorted(request.FILES.lists()):
        for file in files:
            key.update(repr((field, file.name, file.size)).encode())
            for chunk in file.chunks():
                key.update(chunk)
            file.seek(0)
    return key.hexdigest()
