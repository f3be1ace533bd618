FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=0.0.0
ENV GOFLAGS=-trimpath
RUN make build VERSION="$VERSION" LINK_FLAGS=-s

FROM debian:bookworm-slim
# PostgreSQL's programs are for the workbench, which needs no cluster of Debian's.
RUN mkdir -p /etc/postgresql-common \
 && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf \
 && apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates postgresql \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/copyfan --shell /usr/sbin/nologin copyfan \
 && install -d -o copyfan -g copyfan -m 0700 /var/lib/copyfan
COPY --from=build /src/bin/copyfan /usr/local/bin/copyfan
USER 10001:10001
WORKDIR /var/lib/copyfan
VOLUME /var/lib/copyfan
# Mount a config here, with state_dir: /var/lib/copyfan. There is no default, since
# a server that others can reach needs users.
ENV COPYFAN_CONFIG=/etc/copyfan/copyfan.yaml
EXPOSE 6543 9543
ENTRYPOINT ["copyfan"]
CMD ["serve"]
