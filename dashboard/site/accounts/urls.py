from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from dashboard.site.accounts import views

urlpatterns = [
    path("login", LoginView.as_view(), name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("setup/<token>", views.first_admin, name="first-admin"),
    path("demo/<token>", views.demo_sign_in, name="demo-sign-in"),
]
