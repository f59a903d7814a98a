import pytest

from dashboard.reports.figures import FIGURES
from tests.support.ledger import event, usage

EXPLORE = "/explore/?from=2026-12-01&through=2026-12-07"


@pytest.fixture
def regions(ledger):
    ledger.send(
        [
            event(region="eu", usage=usage(input=90_000, read=10_000), ttft_ms=900),
            event(region="asia", usage=usage(input=100, read=900), timestamp="2026-12-02T10:00:00Z"),
            event(region="=mars", usage=None),
        ]
    )


def first_column(response):
    return [row["labels"][0][0] for row in response.context["rows"]]


def test_every_figure_can_be_charted_and_explains_itself(reader, regions):
    for name, figure in FIGURES.items():
        assert figure.formula in reader.text(f"{EXPLORE}&figure={name}&group_by=region")


def test_a_heading_sorts_both_ways_with_unknown_values_last(reader, regions):
    descending = reader.link(f"{EXPLORE}&group_by=region", "Hit rate")
    assert first_column(reader.get(descending)) == ["asia", "eu", "=mars"]
    assert first_column(reader.get(reader.link(descending, "Hit rate"))) == ["eu", "asia", "=mars"]


def test_the_table_gives_counts_in_full(ledger, reader):
    ledger.send([event(usage=usage(input=50, output=1_512))])
    assert "1,512" in reader.text(f"{EXPLORE}&figure=output_tokens")


def test_a_row_leads_to_its_requests(reader, regions):
    for grouping, row in [("region", "asia"), ("", "Wed 2 Dec 2026")]:
        [listed] = reader.get(reader.link(f"{EXPLORE}&group_by={grouping}", row)).context["rows"]
        assert listed["request"].event.series.region == "asia"


def test_a_prompt_leads_to_its_page_and_its_count_to_its_requests(ledger, reader):
    ledger.send([event(prompt="triage"), event(prompt="chat"), event(prompt="chat")])
    table = f"{EXPLORE}&group_by=prompt"
    assert reader.link(table, "triage").startswith("/prompts/profile/")
    assert len(reader.get(reader.link(table, "2")).context["rows"]) == 2


def test_the_csv_has_the_exact_figures_of_the_table(reader, regions):
    rows = reader.csv(reader.link(f"{EXPLORE}&group_by=region", "Totals for the period"))
    assert {row["region"]: row["cost"] for row in rows} == {"eu": "0.273", "asia": "0.00057", "'=mars": ""}


def test_a_chart_of_many_groups_says_that_it_shows_only_the_largest(ledger, reader):
    ledger.send(event(prompt=f"p{size}", usage=usage(read=1000 * size)) for size in range(1, 13))
    url = f"{EXPLORE}&group_by=prompt"
    assert "the 9 largest of 12 groups" in reader.text(url)
    assert [trace["name"] for trace in reader.get(url).context["chart"]["data"]] == [f"p{n}" for n in range(12, 3, -1)]


def test_a_longer_period_can_be_chosen_from_an_hourly_view(reader, regions):
    assert reader.link(f"{EXPLORE}&interval=hour", "All time") == "/explore/?period=all"


@pytest.mark.parametrize("page", ["/?period=all", "/explore/?period=all", "/statements/", "/statements/2026-12/"])
def test_a_loss_is_marked_on_every_page(ledger, reader, page):
    ledger.send([event(usage=usage(write=100_000))])
    assert '<td class="num"><span class="bad" title="−$0.075">' in reader.get(page).text
