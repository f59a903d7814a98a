from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from ingest.prices.models import ContractPrice, ExchangeRate, PriceChange
from tests.support.books import call
from tests.support.ledger import event

PRICE = {"provider": "anthropic", "model": "claude-sonnet-4-5", "effective_from": "2026-10-01", "input": "2"}


def upload(text):
    return {"file": SimpleUploadedFile("rates.csv", text.encode())}


def test_unpriced_models_come_first_with_a_way_to_price_them(ledger, signed_in):
    ledger.send([event(timestamp=None), event(timestamp=None), event(timestamp=None, model="<b>mine</b>")])
    ledger.roll_up()
    page = signed_in("finance").get("/prices/").text
    assert page.index("&lt;b&gt;mine") < page.index("1 unpriced") < page.index("Add a price") < page.index("sonnet")
    assert "Add a price" not in signed_in("viewer").get("/prices/").text


@pytest.mark.parametrize(("hour", "label"), [(2, "Peak hours"), (12, "Off-peak")])
def test_a_price_that_depends_on_the_hour_says_which_it_is(ledger, signed_in, monkeypatch, hour, label):
    ledger.send([event(provider="deepseek", model="deepseek-v4-pro", tokens={"output": 1})])
    ledger.roll_up()
    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 12, 2, hour, tzinfo=UTC))
    assert f">{label}</span>" in signed_in("viewer").get("/prices/").text


def test_a_models_history_shows_each_price_with_its_source(ledger, signed_in):
    ledger.add_price(model="in-house", input="1.25")
    page = signed_in("viewer").get("/prices/model/", {"provider": "anthropic", "model": "in-house"}).text
    assert "Contract price of in-house from 2020-01-01" in page
    assert "$1.25" in page


def test_a_contract_is_one_row_although_the_list_prices_grow_old_under_it(ledger, signed_in):
    rates = {"input": "2.55", "cache_read": "0.255", "write_5m": "3.1875", "write_1h": "5.10", "output": "12.75"}
    ledger.add_price(model="claude-sonnet-4-6", effective_from="2026-12-15T00:00:00Z", **rates)
    page = signed_in("viewer").get("/prices/model/", {"provider": "anthropic", "model": "claude-sonnet-4-6"}).text
    assert page.count("Contract price of claude-sonnet-4-6") == 1


def test_a_change_is_previewed_applied_and_withdrawn_with_who_and_why(ledger, signed_in):
    ledger.send([call("10-10")])
    ledger.roll_up()
    controller = signed_in("finance")
    preview = controller.post("/prices/add/", PRICE | {"reason": "Order form 7"})
    assert "−$0.02" in preview.text
    assert not ContractPrice.objects.exists()

    terms = controller.post("/prices/apply/", {"proposal": preview.context["proposal"]}, follow=True)
    assert "Order form 7" in terms.text
    assert ledger.totals()["cost"] == "0.04"

    withdraw = f"/prices/withdraw/contract/{ContractPrice.objects.get().pk}/"
    assert "+$0.02" in controller.get(withdraw).text
    controller.post(withdraw, {"reason": "Wrong account"})
    assert ledger.totals()["cost"] == "0.06"
    assert "Wrong account" in controller.get("/prices/changes/").text
    assert PriceChange.objects.first().actor == str(preview.context["user"])


def test_a_price_file_is_previewed_and_applied_whole_or_not_at_all(signed_in):
    controller, header = signed_in("finance"), "provider,model,effective_from,input,reason\n"
    faulty = controller.post("/prices/import/", upload(header + "openai,a,2026-10-01,1,\nopenai,b,soon,1,\n"))
    assert "Line 3" in faulty.text
    preview = controller.post("/prices/import/", upload(header + "openai,a,2026-10-01,1,x\nopenai,b,2026-10-01,0,y\n"))
    controller.post("/prices/apply/", {"proposal": preview.context["proposal"]})
    stored = ContractPrice.objects.order_by("id").values_list("model", "input", "change__reason")
    assert list(stored) == [("a", 1, "x"), ("b", 0, "y")]


def test_a_price_file_takes_an_encoding(signed_in):
    def post(**options):
        content = "provider,model,effective_from,input,reason\nopenai,a,2026-10-01,1,Ölçü\n".encode("cp1252")
        return controller.post("/prices/import/", {"file": SimpleUploadedFile("prices.csv", content), **options})

    controller = signed_in("finance")
    assert "the encoding option" in post().text
    assert "not an encoding" in post(encoding="klingon").text
    controller.post("/prices/apply/", {"proposal": post(encoding="windows-1252").context["proposal"]})
    assert ContractPrice.objects.get().change.reason == "Ölçü"


def test_exchange_rates_are_added_imported_and_removed(signed_in):
    controller = signed_in("finance")
    rate = {"date": "2026-10-01", "base": "usd", "quote": "usd", "rate": "7.1"}
    assert "must differ" in controller.post("/exchange-rates/add/", rate).text
    controller.post("/exchange-rates/add/", rate | {"quote": "CNY"})
    file = upload("date;base;quote;rate\n2026-10-02;USD;CNY;7,25\n")
    assert "1 USD = 7.25 CNY" in controller.post("/exchange-rates/import/", file, follow=True).text
    controller.post(f"/exchange-rates/{ExchangeRate.objects.first().pk}/remove/")
    assert [str(each) for each in ExchangeRate.objects.all()] == ["1 USD = 7.1 CNY on 2026-10-01"]


def test_an_odd_rate_in_a_file_is_saved_only_once_confirmed(signed_in):
    controller = signed_in("finance")
    file = upload("date,base,quote,rate\n2026-10-01,USD,EUR,0.9\n2026-10-02,USD,EUR,92\n")
    asked = controller.post("/exchange-rates/import/", file)
    assert "1 USD = 92 EUR on 2026-10-02 is far from 1 USD = 0.9 EUR on 2026-10-01." in asked.text
    assert not ExchangeRate.objects.exists()
    controller.post("/exchange-rates/confirm/", {"proposal": asked.context["proposal"]})
    assert ExchangeRate.objects.count() == 2


@pytest.mark.parametrize(
    "path",
    [
        "/prices/add/",
        "/prices/import/",
        "/prices/apply/",
        "/prices/withdraw/contract/1/",
        "/exchange-rates/add/",
        "/exchange-rates/import/",
        "/exchange-rates/1/remove/",
        "/statements/2026-10/close/",
        "/statements/2026-10/reopen/",
    ],
)
def test_only_finance_changes_prices_and_months(signed_in, path):
    assert signed_in("on_call").post(path, PRICE).status_code == 403


@pytest.mark.parametrize("page", ["/?period=all", "/prices/"])
def test_a_missing_exchange_rate_leads_to_its_form_and_not_to_a_new_price(ledger, signed_in, settings, page):
    settings.REPORTING_CURRENCY = "EUR"
    ledger.send([event()])
    ledger.roll_up()
    controller = signed_in("finance")
    text = controller.get(page).text
    assert "/exchange-rates/?date=2026-12-01&amp;base=USD&amp;quote=EUR" in text
    assert "Add a price" not in text
    assert 'name="date" value="2026-12-01"' in controller.get("/exchange-rates/?date=2026-12-01").text
