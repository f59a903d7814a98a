"""What a form was answered, in a shape that can be stored and given again."""

from datetime import datetime, timedelta
from typing import Self

import msgspec
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import rotate_token
from django.shortcuts import redirect
from django.utils import dateformat, timezone

from dashboard.submissions.returning import page_of_form

# A page may hold a secret that is shown nowhere else. A redirect's message, such as "Revoked", is soon out of date.
PAGE_FRESH_FOR = timedelta(minutes=10)
REDIRECT_FRESH_FOR = timedelta(seconds=30)


class Answer(msgspec.Struct):
    at: datetime
    status: int
    headers: dict[str, str]
    content: bytes
    messages: list[tuple[int, str]]
    # They differ if the form signed someone in or out, or changed a password.
    session_before: str | None
    session_after: str | None

    @classmethod
    def of(cls, request: HttpRequest, response: HttpResponse, session_before: str | None) -> Self:
        if request.session.modified and not request.session.is_empty():
            request.session.save()  # Django would do so only after a waiting repeat has gone ahead.
        waiting = _take_messages(request) if "Location" in response else []
        _add_messages(request, waiting)
        headers, session = dict(response.items()), request.session.session_key
        return cls(timezone.now(), response.status_code, headers, response.content, waiting, session_before, session)

    def again(self, request: HttpRequest) -> HttpResponse:
        """The same answer if it is fresh and the browser is the same, and otherwise a note that says what happened."""
        location = self.headers.get("Location")
        is_fresh = timezone.now() - self.at < (REDIRECT_FRESH_FOR if location else PAGE_FRESH_FOR)
        if is_fresh and self._joins_session(request) and (location or request.user.is_authenticated):
            _add_messages(request, self.messages + _take_messages(request))
            page = HttpResponse(self.content, status=self.status, headers=self.headers)
            return redirect(location) if location else page
        when = dateformat.format(timezone.localtime(self.at), r"j M \a\t H:i")
        messages.info(request, f"You already sent this form on {when}, so nothing was done again.")
        return redirect(location or page_of_form(request))

    def _joins_session(self, request: HttpRequest) -> bool:
        """After a double click, the browser never sees the cookies of the first answer."""
        if request.session.session_key == self.session_before != self.session_after:
            request.session = type(request.session)(self.session_after)
            request.session.modified = True
            rotate_token(request)
        return request.session.session_key == self.session_after


def _take_messages(request: HttpRequest) -> list[tuple[int, str]]:
    return [(message.level, str(message)) for message in messages.get_messages(request)]


def _add_messages(request: HttpRequest, waiting: list[tuple[int, str]]) -> None:
    for level, text in dict.fromkeys(waiting):
        messages.add_message(request, level, text)
