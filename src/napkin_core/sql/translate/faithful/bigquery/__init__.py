"""BigQuery's operators and functions, as its reference implementation works them out."""

from napkin_core.sql.translate.faithful.bigquery.addresses import ADDRESSES
from napkin_core.sql.translate.faithful.bigquery.arrays import ARRAYS
from napkin_core.sql.translate.faithful.bigquery.binary import BINARY
from napkin_core.sql.translate.faithful.bigquery.casts import CASTS
from napkin_core.sql.translate.faithful.bigquery.date_formats import DATE_FORMATS
from napkin_core.sql.translate.faithful.bigquery.dates import DATES
from napkin_core.sql.translate.faithful.bigquery.documents import DOCUMENTS
from napkin_core.sql.translate.faithful.bigquery.fingerprints import FINGERPRINTS
from napkin_core.sql.translate.faithful.bigquery.numbers import NUMBERS
from napkin_core.sql.translate.faithful.bigquery.printing import PRINTING
from napkin_core.sql.translate.faithful.bigquery.texts import STRINGS
from napkin_core.sql.translate.faithful.core import CORE, MATHEMATICS, STATISTICS
from napkin_core.sql.translate.faithful.rules import RuleSet

BIGQUERY = RuleSet(
    *(CORE, STATISTICS, MATHEMATICS, NUMBERS, CASTS, STRINGS, PRINTING, BINARY, FINGERPRINTS),
    *(DATES, DATE_FORMATS, DOCUMENTS, ARRAYS, ADDRESSES),
)
BIGQUERY.add("uuid", "", "CAST(uuid() AS TEXT)")
BIGQUERY.add("error", "text", "error(concat('napkin: ', $0))")
