from django.contrib import messages
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, access_of, requires
from dashboard.alerts.delivery import destinations
from dashboard.alerts.models import Delivery, Destination
from dashboard.pages.components import paginate
from ingest.encryption import unreadable_secrets
from ingest.usage.selection import values_in_use


def destination_list(request: HttpRequest) -> HttpResponse:
    listed = Destination.objects.annotate(last_sent=Max("deliveries__sent_at")).order_by("name")
    apps_seen = set(values_in_use(access_of(request), "app"))
    context = {
        "rows": [(it, unreadable_secrets(it), [app for app in it.apps if app not in apps_seen]) for it in listed],
        "all_are_limited": not any(destination.takes_every_app for destination in listed),
        "page": paginate(request, Delivery.objects.select_related("destination")),
    }
    return render(request, "alerts/destinations.html", context)


@never_cache
@sensitive_post_parameters("url", "signing_secret")
@requires(Role.ADMIN)
def edit_destination(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """Adds a destination if there is no `pk`."""
    destination = Destination() if pk is None else get_object_or_404(Destination, pk=pk)
    context = {"name": destination.name, "unreadable": unreadable_secrets(destination)}
    form = destinations.DestinationForm(request.POST if request.method == "POST" else None, instance=destination)
    if form.is_valid():
        form.store(request.user)
        if not form.new_signing_secret:
            messages.success(request, f"Saved {destination.name}.")
            return redirect("destinations")
    return render(request, "alerts/destination.html", context | {"form": form})


@require_POST
@requires(Role.ADMIN)
def try_destination(request: HttpRequest, pk: int) -> HttpResponse:
    destination = get_object_or_404(Destination, pk=pk)
    if error := destinations.send_test(request.user, destination).last_error:
        messages.error(request, f"The test to {destination.name} failed. {error}")
    else:
        messages.success(request, f"Sent a test to {destination.name}.")
    return redirect("destinations")


@require_POST
@requires(Role.ADMIN)
def remove_destination(request: HttpRequest, pk: int) -> HttpResponse:
    destinations.remove(request.user, get_object_or_404(Destination, pk=pk))
    return redirect("destinations")
