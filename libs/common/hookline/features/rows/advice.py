"""The parts of an import's messages that speak of its request. The console and loops have their own words for them."""

NAME_DECIMAL_MARK = "add ?decimal=point or ?decimal=comma"
NAME_DATE_ORDER = "add ?dates=day-first or ?dates=month-first"
NAME_CHARSET = "name its charset in the Content-Type, such as `; charset=windows-1252`"
NAME_UTF_16 = "send it as text/csv; charset=utf-16le"
SEND_AS_ARRAY = "send a JSON array as application/json"
SEND_AS_NDJSON = "send one object per line as application/x-ndjson"
OR_DECLARE_COLUMNS = ", or declare the columns in the entity's schema"
