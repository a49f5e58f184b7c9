# An export on the official TF Serving image:
#   docker build --build-context export=models/photos --tag photos .
#   docker run --rm --publish 127.0.0.1:8501:8501 photos
# For a GPU, build with --build-arg VARIANT=-gpu and run with --gpus all.
ARG VARIANT=""

# --build-context replaces this empty stage. Without it, mount an export at /models/densenet.
FROM scratch AS export

FROM tensorflow/serving:2.20.0${VARIANT}

COPY --chmod=555 serving/entrypoint.sh serving/healthcheck.sh /usr/local/bin/
COPY --chmod=555 serving/config/ /etc/densenet/
COPY --chmod=555 --from=export / /models/densenet/

# The exported graph is built for oneDNN, which TensorFlow leaves off on many processors.
ENV MODEL_NAME=densenet TF_ENABLE_ONEDNN_OPTS=1

USER 65532:65532
EXPOSE 8501
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["/usr/local/bin/healthcheck.sh"]
ENTRYPOINT ["/usr/local/bin/entrypoint.sh"]
