FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/plait ./cmd/plait

# Alpine rather than scratch: it brings root certificates, wget for the health
# check, and a package manager for what your MCP servers and hooks need.
FROM alpine:3.23
# A new volume takes its owner from the directory that it is mounted on.
RUN addgroup -g 10001 plait && adduser -D -u 10001 -G plait plait \
    && mkdir /project && chown plait:plait /project
COPY --from=build /out/plait /usr/local/bin/plait
USER 10001:10001
# The workspace, with agents/ and the state directory .plait/ inside it. With
# PLAIT_STORE, workers need to share it only for the file tools.
WORKDIR /project
VOLUME /project
EXPOSE 9090
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9090/healthz"]
ENTRYPOINT ["plait"]
CMD ["worker", "--listen", ":9090"]
