FROM python:3.11-slim

# The CPU build of torch is several GB smaller. The GPU worker's image takes PyPI's instead.
ARG TORCH_INDEX_URL=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1

WORKDIR /opt/junctura
COPY constraints.txt ./
RUN pip install --constraint constraints.txt --index-url "$TORCH_INDEX_URL" --no-deps torch
COPY . .
RUN pip install --constraint constraints.txt ".[flower]"

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 10001 junctura \
    && install --directory --owner junctura /data /secrets /var/cache/junctura
USER 10001
ENV JUNCTURA_DATA_DIR=/data NUMBA_CACHE_DIR=/var/cache/junctura
RUN python -m junctura_worker.warm_up

EXPOSE 8000
CMD ["junctura", "serve", "--host", "0.0.0.0"]
