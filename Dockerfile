FROM python:3.12-slim AS build
WORKDIR /src
RUN python -m venv /opt/fmrec
# requirements-cluster.txt adds PostgreSQL, S3 and Dask.
ARG REQUIREMENTS=requirements.txt
COPY $REQUIREMENTS .
RUN /opt/fmrec/bin/pip install --no-cache-dir -r $REQUIREMENTS
COPY pyproject.toml README.md ./
COPY fmrec fmrec
COPY trainer trainer
RUN /opt/fmrec/bin/pip install --no-cache-dir --no-deps .

FROM python:3.12-slim
COPY --from=build /opt/fmrec /opt/fmrec
# A named volume takes its owner from the folder that it covers.
RUN install -d -o 10001 -g 10001 /var/lib/fmrec/models /var/lib/fmrec/data
ENV PATH=/opt/fmrec/bin:$PATH \
    FMREC_MODELS=/var/lib/fmrec/models \
    FMREC_DATABASE=/var/lib/fmrec/data/fmrec.db \
    FMREC_CACHE=/var/lib/fmrec/data/downloads \
    FMREC_MODEL_CACHE=/var/lib/fmrec/data/models \
    NUMBA_CACHE_DIR=/var/lib/fmrec/data/kernels
WORKDIR /input
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["fmrec"]
# Beyond loopback it needs FMREC_API_KEY, or --allow-open.
CMD ["up", "--host", "0.0.0.0"]
