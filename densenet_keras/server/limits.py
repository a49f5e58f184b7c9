"""What the server accepts, and how much it does at once. Together these bound its memory.

The limits on one image and one request are in `images.limits`, since the exported graph has them.
"""

MIB = 2**20

# Before and after inflating. TF Serving inflates to the same size.
MAX_BODY_BYTES = 100 * MIB
# A parsed JSON value can take 30 times its text. This many is 40 images of 224 px as numbers.
MAX_JSON_VALUES = 8_100_000
MAX_RANK = 16

MAX_QUEUED_REQUESTS = 256
MAX_QUEUED_BYTES = 512 * MIB
# gRPC does not tell a message's size until all of it has arrived, so uploads are counted instead.
GRPC_UPLOADS_AT_ONCE = 4

# TensorFlow spreads each run over the cores. A few at once fill the gaps between its operations;
# more would only add memory.
RUNS_AT_ONCE = 4
# The spare workers keep ordinary requests moving while others wait to decode a large image.
WORKERS = RUNS_AT_ONCE + 2
# A request runs in parts of at most this size, and can be dropped between them.
PART_IMAGES = 16
PART_PIXELS = 40_000_000
# Decoding takes 12 to 32 bytes a pixel, so only one image above this size is decoded at a time.
LARGE_IMAGE_PIXELS = 13_000_000

UPLOAD_SECONDS = 120
IDLE_CONNECTION_SECONDS = 75
# Kubernetes and most other supervisors kill a process 30 seconds after SIGTERM.
DRAIN_SECONDS = 25
