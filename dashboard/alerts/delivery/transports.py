"""Sends a message by webhook or through Apprise. Errors may quote the secret URL, so only their type is kept."""

import hashlib
import hmac
import re
import time
from functools import cache
from ssl import SSLContext
from typing import Any

import httpx

from dashboard.alerts.delivery import incident_services
from dashboard.alerts.delivery.fitting import fit_to_service
from dashboard.alerts.models import Delivery, Destination, Severity
from ingest.api import to_json

TIMEOUT_SECONDS = 10
OTHER_KEY = (
    "Its secrets were encrypted under another CACHELEDGER_SECRET_KEY. "
    "Set that key on every machine, or enter the destination's URL again."
)


class DeliveryError(Exception):
    pass


def service_name(kind: str, url: str) -> str | None:
    """What may be shown of a destination, or None if the URL is not one that can be sent to."""
    if kind == Destination.Kind.WEBHOOK:
        try:
            parsed = httpx.URL(url)
            return "Webhook" if parsed.scheme in ("http", "https") and parsed.host else None
        except (httpx.InvalidURL, UnicodeError):  # The second is raised for a host in broken Punycode.
            return None
    from apprise import Apprise  # Slow to import, and most processes never send.

    service = Apprise.instantiate(url)
    return None if service is None else str(service.service_name)


def send(delivery: Delivery) -> None:
    if delivery.destination.needs_secrets:
        raise DeliveryError(OTHER_KEY)
    if delivery.destination.kind == Destination.Kind.WEBHOOK:
        _post_webhook(delivery)
    else:
        _notify_through_apprise(delivery)


def _post_webhook(delivery: Delivery) -> None:
    body, sent_at = to_json({"id": delivery.uuid, **delivery.message}), str(int(time.time()))
    secret = delivery.destination.signing_secret.encode()
    headers = {
        "Content-Type": "application/json",
        "CacheLedger-Timestamp": sent_at,
        "CacheLedger-Signature": hmac.new(secret, f"{sent_at}.".encode() + body, hashlib.sha256).hexdigest(),
    }
    _post(delivery.destination.url, content=body, headers=headers)


def _post(url: str, verify: bool = True, **request: Any) -> None:
    try:
        # Streamed, so that the answer's body is never read. Redirects are not followed.
        with httpx.stream("POST", url, timeout=TIMEOUT_SECONDS, verify=_tls(verify), **request) as response:
            status = response.status_code
    except httpx.TimeoutException:
        raise DeliveryError(f"No answer within {TIMEOUT_SECONDS} seconds.") from None
    except httpx.HTTPError as error:
        raise DeliveryError(f"Could not reach the receiver ({type(error).__name__}).") from None
    if not httpx.codes.is_success(status):
        raise DeliveryError(f"The receiver answered HTTP {status}.")


@cache
def _tls(verify: bool) -> SSLContext:
    """Loading the trusted certificates takes longer than the rest of a delivery."""
    return httpx.create_ssl_context(verify)


def _notify_through_apprise(delivery: Delivery) -> None:
    from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

    message, name = delivery.message, delivery.destination.service
    asset = AppriseAsset(app_id="CacheLedger", app_desc="CacheLedger", http_redirects=False)
    service = Apprise.instantiate(delivery.destination.url, asset)
    if service is None:
        raise DeliveryError("The URL is no longer understood. Enter it again.")
    title, text = fit_to_service(service, message)
    incident_services.identify(service, f"cacheledger-{delivery.alert_id or delivery.uuid}")
    if message["event"] == "resolved" and (request := incident_services.closing_request(service, text)):
        _post(**request)
        return
    urgency = NotifyType.FAILURE if message["severity"] == Severity.PAGE else NotifyType.WARNING
    calm = {"resolved": NotifyType.SUCCESS, "test": NotifyType.INFO, "digest": NotifyType.INFO}
    with Apprise(service).notify(
        title=title,
        body=text,
        body_format=NotifyFormat.TEXT,
        notify_type=calm.get(message["event"], urgency),
        timeout=TIMEOUT_SECONDS,
    ) as result:
        if not result:
            status = re.search(r"error=(\d{3})\b", " ".join(map(str, result.logs())))
            raise DeliveryError(f"{name} answered HTTP {status[1]}." if status else f"Could not deliver to {name}.")
