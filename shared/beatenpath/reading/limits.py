"""Input size limits, each well above the size of real exports."""

# Text compresses by up to about 50:1; decompression bombs by 1,000:1 or more.
MAX_COMPRESSION_RATIO = 200
# Up to this decompressed size, the compression ratio is not limited.
MAX_UNCHECKED_BYTES = 16 << 20
# Workbooks, and Parquet files inside gzip, cannot be streamed.
MAX_IN_MEMORY_BYTES = 1 << 30
MAX_SHEET_CELLS = 20_000_000
MAX_LINE_CHARACTERS = 1 << 20
MAX_COLUMNS = 2_000
# Google exports, the most deeply nested supported format, have about 10 levels.
MAX_NESTING_DEPTH = 64
MAX_PLACES = 1_000_000
# Ten years of a fix every 30 seconds.
MAX_HISTORY_ROWS = 10_000_000
