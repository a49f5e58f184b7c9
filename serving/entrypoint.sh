#!/bin/bash
# Starts TF Serving on the export. Arguments are added to its flags, and override them.
set -euo pipefail

export_dir=${EXPORT_DIR:-/models/densenet}

# With no version, the server would wait for ever and open no port.
if [[ "$*" != *--model_config_file=* && "$*" != *--model_base_path=* ]] &&
  ! compgen -G "$export_dir/[0-9]*/saved_model.pb" >/dev/null; then
  echo "$export_dir holds no export that user $UID can read." \
    "Build with --build-context export=DIR, or mount DIR there." >&2
  exit 2
fi

# The server has no SIGTERM handler, and the kernel drops an unhandled signal to process 1.
# So this shell stays as process 1, and passes the signal on.
stop() {
  kill $! 2>/dev/null || true
  wait
  exit 0
}
trap stop TERM INT

tensorflow_model_server \
  --port=8500 \
  --rest_api_port="${REST_PORT:-8501}" \
  --model_name="${MODEL_NAME:-densenet}" \
  --model_base_path="$export_dir" \
  --monitoring_config_file=/etc/densenet/monitoring.config \
  --enable_grpc_healthcheck_service=true \
  --enable_profiler=false \
  --max_num_load_retries=2 \
  --load_retry_interval_micros=10000000 \
  "$@" &
wait $!
