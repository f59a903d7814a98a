from django.urls import path

from dashboard.finance.views import StatementView

urlpatterns = [path("statements/<month:month>", StatementView.as_view(), name="statement")]
