from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard.accounts.access import Role, access_of, requires
from dashboard.pages.components import paginate
from dashboard.pages.sources.forms import UndoForm, UploadForm
from dashboard.pages.sources.health import apps_health
from dashboard.pages.sources.set_up import show_new_key
from ingest.corrections.criteria import Criteria
from ingest.corrections.orders import Refused
from ingest.corrections.preview import Preview, preview
from ingest.sources import imports, keys
from ingest.sources.forms import KeyForm
from ingest.usage.models import ApiKey, Correction


def apps(request: HttpRequest) -> HttpResponse:
    return render(request, "sources/apps.html", {"page": paginate(request, apps_health(access_of(request)))})


@requires(Role.ADMIN)
def key_list(request: HttpRequest) -> HttpResponse:
    form = KeyForm(request.POST or None)
    if form.is_valid():
        return show_new_key(request, form.instance.issue(request.user))
    return render(
        request, "sources/keys.html", {"form": form, "keys": ApiKey.objects.working().order_by("name", "-pk")}
    )


@requires(Role.ADMIN)
@require_POST
def rotate_key(request: HttpRequest, key_id: int) -> HttpResponse:
    key = get_object_or_404(ApiKey.objects.working(), pk=key_id, expires_at=None)
    return show_new_key(request, keys.rotate(key, request.user), replaced=key)


@requires(Role.ADMIN)
@require_POST
def revoke_key(request: HttpRequest, key_id: int) -> HttpResponse:
    key = get_object_or_404(ApiKey.objects.working(), pk=key_id)
    keys.revoke(key, request.user)
    messages.success(request, f"The {key} is revoked.")
    return redirect("keys")


@requires(Role.ADMIN)
def upload(request: HttpRequest) -> HttpResponse:
    form, summary = UploadForm(), None
    if request.method == "POST" and (form := UploadForm(_with_answer(request), request.FILES)).is_valid():
        summary = form.import_files(request.user)
        # What was said of these files must not hold for the next ones.
        form = UploadForm(initial=request.POST.dict() | {"if_similar": ""})
    page = paginate(request, imports.imports_for(access_of(request)))
    context = {"form": form, "summary": summary, "page": page, "standings": imports.standings(page)}
    return render(request, "sources/upload.html", context)


def _with_answer(request: HttpRequest) -> dict[str, object]:
    return request.POST.dict() | {"if_similar": request.POST.get("answer") or request.POST.get("if_similar", "")}


@requires(Role.ADMIN)
def undo_import(request: HttpRequest, pk: int) -> HttpResponse:
    record = get_object_or_404(imports.imports_for(access_of(request)), pk=pk)
    form = UndoForm(request.POST or None)
    if form.is_valid():
        try:
            imports.undo(request.user, record, form.cleaned_data["reason"])
        except Refused as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, f"Import {record.pk} is being undone.")
            return redirect("usage-upload")
    context = {
        "record": record,
        "form": form,
        "preview": preview(Criteria(import_id=record.pk)) if record.stored else Preview({}, 0, []),
        "restored": sum(
            Correction.objects.undoable().filter(pk__in=record.corrections).values_list("requests", flat=True)
        ),
        "currency": settings.REPORTING_CURRENCY,
    }
    return render(request, "sources/undo_import.html", context)
