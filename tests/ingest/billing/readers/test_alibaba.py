import json
from datetime import UTC, datetime

import pytest

from ingest.tables import TableError
from tests.support.bills import as_csv, meaning, read_lines


def answer(instance, total_count=1):
    item = {"InstanceID": instance, "ProductCode": "sfm", "Usage": "0.014", "UsageUnit": "1K tokens", "PretaxAmount": 1}
    return json.dumps({"Data": {"BillingCycle": "2026-08", "TotalCount": total_count, "Items": [item]}})


@pytest.mark.parametrize(
    ("instance", "meter"),
    [
        ("1;ws-1;qwen3.8-flash;input_token;0", "input"),
        (";ws-1;qwen3.8-flash;input_token_cache;;0", "cache_read"),
        ("1;ws-1;qwen3.8-flash;context_0-256k_output_token;;0", "output"),
    ],
)
def test_the_instance_id_packs_model_and_class_for_a_beijing_month(instance, meter):
    (line,) = read_lines(answer(instance))
    assert (meaning(line), line.workspace) == (("tokens", "qwen3-8-flash", meter, "", 14), "ws-1")
    assert (line.starts, line.ends) == (datetime(2026, 7, 31, 16, tzinfo=UTC), datetime(2026, 8, 31, 16, tzinfo=UTC))


def test_the_chinese_csv_is_read():
    row = {"账单日期": "2026-08-05", "实例 ID（出账粒度）": "1;ws-1;qwen-max;output_token;0", "应付金额": "0.5"}
    (line,) = read_lines(as_csv(row | {"用量": "2", "用量单位": "千tokens"}))
    assert (meaning(line), line.ends) == (("tokens", "qwen-max", "output", "", 2000), None)


def test_one_page_of_several_is_refused():
    with pytest.raises(TableError, match="only some pages"):
        read_lines(answer("1;ws-1;qwen-max;input_token;0", total_count=300))
