"""What the server accepts. The limits on images and pixels live in the exported graph."""

MIB = 2**20

# Before and after inflating. TF Serving inflates to the same size.
MAX_BODY_BYTES = 100 * MIB
# A parsed JSON value can take 30 times its text. This many is 40 images of 224 px as numbers.
MAX_JSON_VALUES = 8_100_000
MAX_RANK = 16

MAX_QUEUED_REQUESTS = 256
MAX_QUEUED_BYTES = 1024 * MIB

UPLOAD_SECONDS = 120
IDLE_CONNECTION_SECONDS = 75
DRAIN_SECONDS = 30
