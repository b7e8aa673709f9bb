# One image for every role. From the project's root:  docker build -f deploy/Dockerfile -t colonnade .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/colonnade && /opt/colonnade/bin/pip install --no-cache-dir /source

FROM python:3.13-slim
COPY --from=build /opt/colonnade /opt/colonnade
# The kernels compile for the host's processor on first use, and need somewhere to go.
ENV PATH=/opt/colonnade/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
WORKDIR /party
ENTRYPOINT ["colonnade"]
CMD ["--help"]
