FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY etl etl
COPY occupancy occupancy
COPY painless painless
# Such as --build-arg EXTRAS=aws,htcondor,xlsx
ARG EXTRAS=xlsx
RUN python -m venv /opt/occupancy && /opt/occupancy/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.13-slim
COPY --from=build /opt/occupancy /opt/occupancy
ENV PATH=/opt/occupancy/bin:$PATH OCCUPANCY_STATE_DIR=/var/lib/occupancy
# Mount a volume here, so that one run's cache serves the next container.
RUN install -d -o nobody -m 700 /var/lib/occupancy
USER nobody
ENTRYPOINT ["occupancy"]
CMD ["--help"]
