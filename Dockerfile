FROM python:3.14.8-slim-trixie AS base

FROM base AS build
# Build with `--build-arg EXTRAS=` to leave out the AI providers' libraries and WeasyPrint.
ARG EXTRAS=agents,pdf
WORKDIR /src
COPY . .
# The lock file pins the tools for development too. As constraints, it adds none of them.
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv --without-pip /opt/hookline \
    && python -m pip --python /opt/hookline/bin/python install --constraint requirements.lock ".${EXTRAS:+[$EXTRAS]}"

FROM base
# What render_pdf lays text out with, and fonts for most scripts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/hookline /opt/hookline
ENV PATH=/opt/hookline/bin:$PATH PYTHONUNBUFFERED=1
# The import compiles what it needs of the standard library, which a read-only container would do at every start.
RUN python -c "import hookline_cli.main, hookline_cli.cluster" \
    && groupadd --gid 10001 hookline \
    && useradd --uid 10001 --gid 10001 --no-log-init --no-create-home --home-dir /var/lib/hookline hookline \
    && install --directory --owner 10001 --group 10001 /var/lib/hookline
USER 10001:10001
WORKDIR /var/lib/hookline
EXPOSE 8080 9464
HEALTHCHECK --interval=10s --timeout=6s --start-period=90s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["hookline"]
CMD ["--help"]
