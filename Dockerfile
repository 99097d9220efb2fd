# An image that starts warm and offline, as any user and on a read-only file system. See docs/systems.md.
FROM python:3.14-slim

ARG MODEL=turbo
ARG EXTRAS=server
ENV HF_HOME=/opt/cache/hub NUMBA_CACHE_DIR=/opt/cache/kernels WORDCLOCK_CACHE=/opt/cache/wordclock

RUN --mount=target=/source pip install --no-cache-dir "/source[$EXTRAS]"

# These fetch and prepare the model, and compile the kernels. Of their other traces, none is kept.
RUN --mount=target=/source \
    wordclock /source/samples/hello.opus --model "$MODEL" --device cpu -o /tmp/warm \
    && wordclock /source/samples/hello.opus --model "$MODEL" --device cpu -o /tmp/warm --aligner classic \
    && python -m wordclock.backends.cpu.compiling \
    && rm -r /tmp/warm \
    && find "$WORDCLOCK_CACHE" -mindepth 1 -maxdepth 1 ! -name models -exec rm -r {} + \
    && chmod -R a+rX /opt/cache \
    && chmod 1777 "$WORDCLOCK_CACHE"

ENV HOME=/tmp
USER 65534:65534
WORKDIR /data
ENTRYPOINT ["wordclock"]
