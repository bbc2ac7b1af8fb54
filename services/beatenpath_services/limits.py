"""Per-call size limits, set above realistic use. Route limits are in `routes.request`."""

# One day at 1 Hz is 86,400 fixes.
MAX_FIXES = 120_000
# Measured after decompression. A fix encodes to at most 43 bytes, so MAX_FIXES is reached first.
MAX_MESSAGE_BYTES = 5 * 2**20
# Body size of a unary POST. A fix takes up to about 180 bytes as JSON.
MAX_JSON_BYTES = 5 * MAX_MESSAGE_BYTES
# A response may list every visit with its name, and an internal request wraps a public one.
MAX_INTERNAL_MESSAGE_BYTES = 4 * MAX_MESSAGE_BYTES
# Ten landmarks a day for three years.
MAX_VISITS = 10_000
# Two months at 1 Hz, or ten years at one fix per minute.
MAX_UPLOAD_FIXES = 5_000_000
MAX_UPLOAD_CHUNKS = 100_000
# Enough for a two-week trip, and about the number that can be encoded within the upload timeout.
MAX_PHOTOS = 2_000
# Admits a full-size 12-megapixel photo.
MAX_THUMBNAIL_PIXELS = 16_000_000

# Applies to the page size, the prediction count and every list of ids.
MAX_ITEMS = 1_000
MAX_KEYWORDS = 50
MAX_CARRIED_WEIGHTS = 500
# Applies to ids, keywords and queries.
MAX_TEXT_CHARACTERS = 200
