# docs/install.md says how to run this, and how much of it is tested.
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package spinetail && strip target/release/spinetail

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 spinetail \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/spinetail --shell /usr/sbin/nologin spinetail \
    && install -d -o spinetail -g spinetail -m 0700 /var/lib/spinetail
COPY --from=build /source/target/release/spinetail /usr/local/bin/
COPY packaging/docker/ /usr/local/lib/spinetail/

# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV SPINETAIL_DATA_DIR=/var/lib/spinetail
VOLUME /var/lib/spinetail
EXPOSE 1883
# This asks the router through the control socket, so it needs no port, password or console.
HEALTHCHECK --interval=30s --timeout=25s --start-period=2m CMD ["spinetail", "status"]
ENTRYPOINT ["/usr/local/lib/spinetail/entrypoint.sh"]
CMD ["run"]
