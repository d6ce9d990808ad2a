"""The database's layout. A released migration is never edited; a change is a further one.

Keys begin with the time, so that a commit touches only each table's last page. Times are epoch seconds.
The log is the TIME_COLUMNS. `feed_state` holds the state of the [[source]] blocks. In `state`, the key
`mark` holds the id of the last transaction.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it imports NumPy, which readers do without
    from sqlite_utils import Database

# A commit rewrites whole pages, so small ones spare the card.
PAGE_SIZE = 1024
FORECAST_SCALE = 1000.0  # forecasts are stored as whole thousandths
TIME_COLUMNS = {"bin": "start", "forecast": "origin", "chance": "origin", "alert": "time", "event": "start"}
KEY_VALUE_TABLES = ("state", "feed_state", "journal", "alert_queue", "corrections_queue")

as_text = "strftime('%Y-%m-%dT%H:%M:%SZ', {}, 'unixepoch')".format


def first_layout(db: "Database") -> None:
    statements = f"""
    CREATE TABLE name (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE);

    CREATE TABLE bin (
        start INTEGER NOT NULL,
        detector INTEGER NOT NULL,  -- a name
        interval INTEGER NOT NULL,
        count NUMERIC, travel_time NUMERIC, speed NUMERIC, occupancy NUMERIC,
        -- Names, or NULL for ok.
        count_quality INTEGER, travel_time_quality INTEGER, speed_quality INTEGER, occupancy_quality INTEGER,
        -- MessagePack: what the forecaster was fed, and the readings summed. NULL if that is just the values.
        detail BLOB,
        PRIMARY KEY (start, detector)
    ) WITHOUT ROWID;

    CREATE TABLE forecast (
        origin INTEGER NOT NULL,
        detector INTEGER NOT NULL, quantity INTEGER NOT NULL,  -- names
        horizon INTEGER NOT NULL,
        interval INTEGER NOT NULL,
        value INTEGER NOT NULL, low INTEGER NOT NULL, high INTEGER NOT NULL,  -- thousandths
        quality INTEGER,  -- a name, or NULL for ok
        PRIMARY KEY (origin, detector, quantity, horizon)
    ) WITHOUT ROWID;

    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY, origin INTEGER NOT NULL, messages INTEGER NOT NULL, body BLOB NOT NULL
    );
    CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE feed_state (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

    CREATE VIEW readings (detector, quantity, start, value, quality) AS
    SELECT detector.text, kind.name, {as_text("bin.start")},
        CASE kind.name WHEN 'count' THEN count WHEN 'speed' THEN speed ELSE travel_time END AS value,
        coalesce((SELECT text FROM name WHERE id = CASE kind.name WHEN 'count' THEN count_quality
            WHEN 'speed' THEN speed_quality ELSE travel_time_quality END), 'ok')
    FROM bin
    CROSS JOIN name AS detector ON detector.id = bin.detector
    CROSS JOIN (SELECT column1 AS name FROM (VALUES ('count'), ('travel_time'), ('speed'))) AS kind
    WHERE value IS NOT NULL;

    CREATE VIEW occupancies (detector, quantity, start, value, quality) AS
    SELECT detector.text, 'occupancy', {as_text("bin.start")}, occupancy,
        coalesce((SELECT text FROM name WHERE id = occupancy_quality), 'ok')
    FROM bin CROSS JOIN name AS detector ON detector.id = bin.detector
    WHERE occupancy IS NOT NULL;

    CREATE VIEW forecasts (detector, quantity, start, horizon, value, low, high, quality) AS
    SELECT detector.text, quantity.text, {as_text("origin + horizon * interval")}, horizon,
        value / 1000.0, low / 1000.0, high / 1000.0,
        coalesce((SELECT text FROM name WHERE id = forecast.quality), 'ok')
    FROM forecast
    CROSS JOIN name AS detector ON detector.id = forecast.detector
    CROSS JOIN name AS quantity ON quantity.id = forecast.quantity
    """
    for statement in statements.split(";"):
        db.execute(statement)


def journal(db: "Database") -> None:
    """What the models were given since the last snapshot. The key is a serial number."""
    db.execute("CREATE TABLE journal (key INTEGER PRIMARY KEY, value BLOB NOT NULL)")


def bin_marks(db: "Database") -> None:
    """1 or NULL. An imported bin may be replaced by a later import. A forgotten one is not learned from."""
    db.execute("ALTER TABLE bin ADD COLUMN imported INTEGER")
    db.execute("ALTER TABLE bin ADD COLUMN forgotten INTEGER")


def alerts(db: "Database") -> None:
    """Also groups: a bin `of_group` is made from its members', and is not learned from."""
    fields = "detector, quantity, above, below, observed, usual, chance, expected_at, since, reason"
    extracted = ", ".join(f"json_extract(message, '$.{name}')" for name in fields.split(", "))
    statements = f"""
    ALTER TABLE bin ADD COLUMN of_group INTEGER;

    CREATE TABLE alert (
        time INTEGER NOT NULL, alert TEXT NOT NULL, state TEXT NOT NULL,
        message TEXT NOT NULL,  -- as published
        PRIMARY KEY (time, alert, state)
    ) WITHOUT ROWID;

    CREATE TABLE chance (
        origin INTEGER NOT NULL,
        alert INTEGER NOT NULL,  -- a name
        horizon INTEGER NOT NULL,
        interval INTEGER NOT NULL,
        chance INTEGER NOT NULL,  -- thousandths
        detector INTEGER NOT NULL, quantity INTEGER NOT NULL,  -- names
        above NUMERIC, below NUMERIC,
        PRIMARY KEY (origin, alert, horizon)
    ) WITHOUT ROWID;

    CREATE TABLE alert_queue (key INTEGER PRIMARY KEY, value BLOB NOT NULL);

    CREATE TABLE corrections_queue (key INTEGER PRIMARY KEY, value BLOB NOT NULL);

    -- Only the centre fills it, from the forecasts. A unit has its plan.
    CREATE TABLE event (
        start INTEGER NOT NULL, detector INTEGER NOT NULL, name INTEGER NOT NULL,  -- names
        PRIMARY KEY (start, detector)
    ) WITHOUT ROWID;

    CREATE VIEW alerts (alert, time, state, {fields}) AS
    SELECT alert, {as_text("time")}, state, {extracted} FROM alert;

    CREATE VIEW chances (alert, start, horizon, chance) AS
    SELECT name.text, {as_text("origin + horizon * interval")}, horizon, chance / 1000.0
    FROM chance CROSS JOIN name ON name.id = alert;

    CREATE VIEW detector_readings (detector, quantity, start, value, quality) AS
    SELECT detector.text, kind.name, {as_text("bin.start")},
        CASE kind.name WHEN 'count' THEN count WHEN 'speed' THEN speed ELSE travel_time END AS value,
        coalesce((SELECT text FROM name WHERE id = CASE kind.name WHEN 'count' THEN count_quality
            WHEN 'speed' THEN speed_quality ELSE travel_time_quality END), 'ok')
    FROM bin
    CROSS JOIN name AS detector ON detector.id = bin.detector
    CROSS JOIN (SELECT column1 AS name FROM (VALUES ('count'), ('travel_time'), ('speed'))) AS kind
    WHERE value IS NOT NULL AND of_group IS NULL
    """
    for statement in statements.split(";"):
        db.execute(statement)


MIGRATIONS = [first_layout, journal, bin_marks, alerts]  # in order; each database records their names
