from django.contrib import messages
from django.db.models import Prefetch
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, access_of, requires
from dashboard.alerts.models import Judgement
from dashboard.alerts.verdicts.listing import visible_releases
from dashboard.alerts.verdicts.status import NO_TRAFFIC, deciding
from dashboard.pages.alerts.evidence import Evidence
from dashboard.pages.alerts.forms import ReleaseForm, RevocationForm
from dashboard.pages.alerts.story import firing_alert_of, release_story
from dashboard.pages.alerts.undecided import obstacle_to
from dashboard.pages.components import paginate
from ingest.releases import registry
from ingest.releases.models import Release


def release_list(request: HttpRequest) -> HttpResponse:
    access = access_of(request)
    releases = visible_releases(access).order_by("-released_at", "-pk")
    if search := request.GET.get("q", "").replace("\0", "").strip():
        releases = releases.filter(prompt__icontains=search)
    page = paginate(request, releases.prefetch_related(Prefetch("judgements", access.limit(Judgement.objects.all()))))
    rows = [(release, judgement, obstacle_to(judgement)) for release in page for judgement in _one_per_app(release)]
    context = {"page": page, "rows": rows, "search": search}
    return render(request, "alerts/releases.html", context)


def _one_per_app(release: Release) -> list[Judgement | None]:
    judgements = release.judgements.all()
    return [deciding(judgements, app=app) for app in sorted({it.app for it in judgements})] or [None]


def _asked_for(request: HttpRequest, pk: int) -> tuple[Release, Judgement | None]:
    access = access_of(request)
    release = get_object_or_404(visible_releases(access), pk=pk)
    judgements = access.limit(release.judgements.order_by("app", "environment"))
    return release, deciding(judgements, request.GET.get("environment"), request.GET.get("app"))


def release_card(request: HttpRequest, pk: int) -> HttpResponse:
    """The slow part of the page, which loads after the verdict."""
    _, judgement = _asked_for(request, pk)
    if judgement is None:
        raise Http404(NO_TRAFFIC)
    context = {"judgement": judgement, "evidence": Evidence(access_of(request), judgement)}
    return render(request, "alerts/causes_and_places.html", context)


def release_detail(request: HttpRequest, pk: int) -> HttpResponse:
    release, judgement = _asked_for(request, pk)
    return release_story(request, release, judgement, firing_alert_of(judgement) if judgement else None)


@requires(Role.ON_CALL)
def register_release(request: HttpRequest) -> HttpResponse:
    form = ReleaseForm(request.POST if request.method == "POST" else None, initial=request.GET.dict())
    if form.is_valid():
        access_of(request).check_is_own(prompt=form.cleaned_data["prompt"])
        try:
            release, is_new = registry.register(request.user, **form.cleaned_data)
        except registry.FingerprintConflict as conflict:
            form.add_error("fingerprint", str(conflict))
        else:
            again = f"{release} was registered before. Only details that it lacked were filled in."
            messages.success(request, f"Registered {release}." if is_new else again)
            is_visible = visible_releases(access_of(request)).contains(release)
            return redirect("release", release.pk) if is_visible else redirect("releases")
    return render(request, "alerts/register.html", {"form": form})


def _own_release(request: HttpRequest, pk: int) -> Release:
    release = get_object_or_404(visible_releases(access_of(request)), pk=pk)
    access_of(request).check_is_own(prompt=release.prompt, prompt_version=release.version)
    return release


@require_POST
@requires(Role.ON_CALL)
def revoke_release(request: HttpRequest, pk: int) -> HttpResponse:
    release, form = _own_release(request, pk), RevocationForm(request.POST)
    if form.is_valid():
        registry.revoke(request.user, release, form.cleaned_data["reason"])
    else:
        messages.error(request, f"Not revoked. {form.errors['reason'][0]}")
    return redirect("release", pk)


@require_POST
@requires(Role.ON_CALL)
def reinstate_release(request: HttpRequest, pk: int) -> HttpResponse:
    registry.reinstate(request.user, _own_release(request, pk))
    return redirect("release", pk)
