# `make image` builds this, from the repository's root.

# Either image may come from a mirror, or be one of your own.
ARG GO_IMAGE=golang:1.27
# Root certificates, and no shell.
ARG BASE_IMAGE=gcr.io/distroless/static-debian13:nonroot

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
ARG GOPROXY
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/grantworker/grantworker/internal/version.Version=$VERSION" \
    -o /out/ ./cmd/...

FROM $BASE_IMAGE
COPY --from=build /out/grantworker /out/publisher /usr/local/bin/
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
# The one folder that the shipped containers can write to, for `--skip-invalid`.
WORKDIR /tmp
EXPOSE 8080
ENTRYPOINT ["grantworker"]
CMD ["run"]
