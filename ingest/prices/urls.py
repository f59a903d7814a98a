from rest_framework.routers import SimpleRouter

from ingest.prices import views

router = SimpleRouter(trailing_slash=False)
router.register("prices", views.ContractPrices, "price")
router.register("discounts", views.Discounts, "discount")
router.register("aliases", views.Aliases, "alias")
router.register("exchange-rates", views.ExchangeRates, "exchange-rate")

urlpatterns = router.urls
