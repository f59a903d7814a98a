"""Every limit on input, with its reason."""

from datetime import UTC, datetime, timedelta

MIB = 1024 * 1024

# Whole provider responses may be posted, so a body can be far larger than its usage blocks.
BODY_BYTES = 32 * MIB  # Before and after decompression.
BATCH_EVENTS = 50_000  # One transaction; about a second of work.
BODY_VALUES = 3_000_000  # Counted by commas. It bounds the memory that decoding a body of tiny values takes.
PROTOBUF_FIELDS = 2_000_000  # Likewise; about 30,000 spans, where a collector sends 8,192 at a time.
FORM_BYTES = 5 * MIB // 2  # Any other body: a form, a price, a release. Files in it do not count.

# Slow clients hold no thread, but they do hold memory, disk and a socket.
UPLOAD_PAUSE_SECONDS = 30  # As long as Granian waits for headers.
UPLOAD_BYTES_PER_SECOND = 1_000  # Slower than any real link.
WAITING_BYTES = 4096 * MIB  # Of all bodies in one web process; four of the largest bills.
DOWNLOAD_PAUSE_SECONDS = 600  # Long enough for a browser to ask where to save the file.
DOWNLOADS = 50  # At once in one web process. Each holds a slice of its rows in memory.

USAGE_UPLOAD_BYTES = 64 * MIB  # Imported within the request, since storing the file would store the prompts in it.

LABEL_VALUES = 1_000  # In one budget; see ingest.usage.label_budget. Each value multiplies the rollups.
TAG_COMBINATIONS = 5_000  # In one budget. Each is a series, and reads of the whole company go through all series.
NEW_LABEL_VALUES_PER_DAY = 50  # Once a budget is full.
LABEL_LENGTH = 256  # Bedrock ARNs, the longest labels in use, stay under 200.
IDENTITY_LENGTH = 1_024
SEGMENTS = 32
TAGS = 8  # On one event, and in one query.
ITERATIONS = 1_000  # Of one Anthropic response.
LEFTOVERS = 16  # Unread counts kept with one event. Real blocks have two or three.
LEFTOVER_NAME_LENGTH = 100
LEFTOVER_DEPTH = 8  # Of objects within an unknown field.
PROBLEM_FIELDS = 30  # Unread fields that the Apps page names for one app, and likewise rejected ones.
PROBLEM_APPS = 100  # With rejections. Past this, those of an app that has stored nothing are listed under its key.
TOKENS_PER_REQUEST = 200_000_000  # Far above any context window, even summed over a server-side tool loop.
CHARGE_PER_REQUEST = 100_000  # US dollars.
DURATION_MS = 7 * 24 * 3_600_000  # Batch jobs take up to a few days.

EARLIEST_EVENT = datetime(2000, 1, 1, tzinfo=UTC)  # Anything older is an unset clock.
CLOCK_SKEW = timedelta(hours=24)  # How far ahead of the server an event may be.
SHORTEST_RETENTION = timedelta(days=1)

CORRECTED_IDS = 10_000  # In one correction, each of whose steps carries the list. More are selected by a filter.

HOURLY_RANGE = timedelta(days=14)
MINUTE_RANGE = timedelta(days=3)  # Minutes are summed from the events, which are indexed by time alone.
MINUTE_REQUESTS = 500_000  # Of those that the filters select; a few seconds of work.
RESULT_ROWS = 100_000
SUMMED_ROWS = 3 * RESULT_ROWS  # Before the rate cards of each result row are merged.
RANKED_ROWS = 1_000  # Tenants or sessions in one answer; each is priced on its own.
QUERY_YEARS = (1970, 2100)

# Prices
PRICE_PER_MILLION = 10**9  # In any currency; the rupiah needs nine digits.
PRICE_FILE_ROWS = 5_000  # Twice the models in the catalogue.
EXCHANGE_FILE_ROWS = 20_000  # Ten years of daily rates for several pairs.
PRICE_FILE_BYTES = 16 * MIB  # Of either file, unpacked.
PRICE_FILE_LINES = 100_000  # Of either file, with its blank rows and other sheets.
CATALOGUE_MODELS = 20_000  # With its providers. The bundled one has 2,600, and a name is tried against each in turn.
REASON_LENGTH = 1_000

# Uploaded tables and bills.
# The first two bound how long an upload can occupy the server. The commands read a file of any size.
UNPACKED_BYTES = 1280 * MIB  # A million rows of a cloud bill take 750 to 950 MB, and this much is measured in a second.
TABLE_ROWS = 10_000_000  # A few minutes of a worker.
WORKBOOK_BYTES = 512 * MIB  # Unpacked. A workbook's texts are held in memory.
SHEET_ROWS = 1_048_576  # Excel's own limit.
PARQUET_BATCH_BYTES = 64 * MIB  # Of one column in the rows that are read at once. Parquet stores a repeated text once.
ZIP_MEMBERS = 200
BILL_BYTES = 1000 * MIB  # As uploaded. Larger exports are sent gzipped.
BILL_JSON_BYTES = 32 * MIB  # JSON is parsed whole; a page of a provider's API is far smaller.
BILL_INLINE_BYTES = 4 * MIB  # Unpacked; about a second of work. A larger bill is read by a worker.
BILL_INLINE_ROWS = 50_000  # Likewise.
BILL_ITEMS = 200_000  # Distinct workspaces, keys and meters in one bill, which are held in memory.
BILL_TEXT_LENGTH = 512
SECRET_LENGTH = 10_000  # Of a connection. A service account's file takes about 2,400 characters.
RECONCILED_RANGE = timedelta(days=400)

# Releases and alerts
URL_LENGTH = 2_000
