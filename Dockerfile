# The services' image, for linux/amd64 and linux/arm64. `--target runner` and `--target browser` give those two's own.

ARG DEBIAN_IMAGE=debian:bookworm-slim
ARG NODE_IMAGE=node:26-bookworm-slim
ARG RUST_IMAGE=rust:1.100-bookworm
# To skip compiling, name an image that has the binaries in /out/bin.
ARG BINARIES=build
ARG NSJAIL=build-nsjail

FROM ${NODE_IMAGE} AS node

FROM ${RUST_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev python3
# The crates' build scripts bundle the dashboard and the worker's JavaScript.
COPY --from=node /usr/local/ /opt/node/
ENV PATH=${PATH}:/opt/node/bin
WORKDIR /src
COPY . .
# Where V8's library comes from, if not from GitHub.
ARG RUSTY_V8_MIRROR
RUN cargo build --locked --release --workspace \
    && install -D -t /out/bin target/release/architect target/release/architect-worker \
    && rm -rf target

FROM ${BINARIES} AS binaries

FROM ${DEBIAN_IMAGE} AS services
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --home-dir /tmp --shell /usr/sbin/nologin architect \
    && install -d -o architect -g architect -m 700 /data
COPY --from=binaries /out/bin/architect /usr/local/bin/
# A release has the licences in /out/doc. The pattern lets other builds go without.
COPY --from=binaries /out/doc* /usr/share/doc/architect/
COPY deploy/create-credentials /usr/local/bin/
ENV ARCHITECT_BIND=0.0.0.0 ARCHITECT_DATA_DIR=/data ARCHITECT_OPS_PORT=9464
# Kubernetes can tell that a user is not root only from a number.
USER 1000:1000
EXPOSE 3001 3002 9464
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["architect", "health"]
ENTRYPOINT ["architect"]
CMD ["serve", "gateway"]

FROM services AS browser
USER root
RUN apt-get update && apt-get install -y --no-install-recommends chromium fonts-liberation tini \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o architect -g architect -m 700 /browser
ENV ARCHITECT_BROWSER_DIR=/browser
USER 1000:1000
# tini reaps the processes that Chromium leaves behind.
ENTRYPOINT ["tini", "--", "architect"]
CMD ["serve", "browser"]

FROM ${DEBIAN_IMAGE} AS build-nsjail
RUN apt-get update && apt-get install -y --no-install-recommends \
    autoconf bison ca-certificates flex g++ git libnl-route-3-dev libprotobuf-dev libtool make pkg-config \
    protobuf-compiler
RUN git clone --branch 3.6 --depth 1 --recurse-submodules https://github.com/google/nsjail /src \
    && make -C /src \
    && install -D -s /src/nsjail /out/bin/nsjail \
    && install -D -m 644 -t /out/share/doc/nsjail /src/LICENSE

FROM ${NSJAIL} AS nsjail

FROM ${DEBIAN_IMAGE} AS runner
# The programs that tools can be granted, and that MCP servers started by command need.
ARG PROGRAMS="git jq"
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libnl-route-3-200 libprotobuf32 tini ${PROGRAMS} \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --home-dir /tmp --shell /usr/sbin/nologin architect \
    && install -d -o architect -g architect /workspace
COPY --from=nsjail /out/ /usr/local/
COPY --from=binaries /out/bin/architect /out/bin/architect-worker /usr/local/bin/
COPY --from=binaries /out/doc* /usr/share/doc/architect/
# The runner opens no data folder, but it keeps tools out of the one that is named.
ENV ARCHITECT_BIND=0.0.0.0 ARCHITECT_DATA_DIR=/data ARCHITECT_OPS_PORT=9464
# Kubernetes can tell that a user is not root only from a number.
USER 1000:1000
EXPOSE 9464
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["architect", "health"]
# tini reaps what a killed jail leaves behind.
ENTRYPOINT ["tini", "--", "architect"]
CMD ["serve", "sandbox-runner"]

# The last stage is the default one.
FROM services
