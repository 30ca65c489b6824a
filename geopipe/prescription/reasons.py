"""Why a zone has its rate, in words that a farmer can read."""

RULE, NO_ESTIMATE, EXCLUDED, SKIPPED, EDITED = (
    "rule",
    "no estimate",
    "excluded",
    "skipped",
    "edited",
)
"""Each is both a `basis` and a `reason`."""

BUFFER = "watercourse buffer"
NO_CROP = "no crop"
CAP = "yearly cap"
MAX_RATE = "maximum rate"
MIN_RATE = "minimum rate"
TARGET, NO_TARGET = "target", "no target"
