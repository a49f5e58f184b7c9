#!/bin/bash
# Succeeds when a version of the model is serving. The image has no curl, so bash speaks HTTP.
set -euo pipefail

exec 3<>"/dev/tcp/127.0.0.1/${REST_PORT:-8501}"
printf 'GET /v1/models/%s HTTP/1.0\r\n\r\n' "${MODEL_NAME:-densenet}" >&3
# `read` reports the end of the reply as a failure.
read -r -d '' -t 4 reply <&3 || true
[[ $reply =~ \"state\":\ *\"AVAILABLE\" ]]
