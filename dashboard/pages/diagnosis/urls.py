from django.urls import path

from dashboard.pages.diagnosis import cards, conversation, fixes, other_model, views

urlpatterns = [
    path("misses/", views.misses, name="misses"),
    path("misses/fixes/", fixes.fix_list, name="fixes"),
    path("misses/fixes/<slug:fix_id>/", fixes.fix_page, name="fix"),
    path("prefixes/", views.prefixes, name="prefixes"),
    path("ttl-replay/", views.ttl_replay, name="ttl-replay"),
    path("ttl-replay/model/", other_model.other_model, name="model-replay"),
    path("isolation/", views.isolation, name="isolation"),
    path("control-group/", views.control_group, name="control-group"),
    path("response-caches/", views.response_caches, name="response-caches"),
    path("requests/<str:position>/conversation/", conversation.conversation, name="conversation"),
    path("cards/fixes/", cards.fixes_card, name="fixes-card"),
    path("cards/misses/", cards.misses_card, name="misses-card"),
    path("cards/ttl/", cards.ttl_card, name="ttl-card"),
]
