from django.urls import path

from dashboard.pages.finance import views

urlpatterns = [
    path("statements/", views.statements, name="statements"),
    path("statements/<month:month>/", views.statement, name="statement"),
    path("statements/<month:month>/statement.<slug:extension>", views.download, name="statement-download"),
    path("statements/<month:month>/close/", views.close, name="statement-close"),
    path("statements/<month:month>/reopen/", views.reopen, name="statement-reopen"),
]
