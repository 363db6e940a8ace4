# Builds any one example. From the repository's root:
#
#   docker build -f examples/Dockerfile --build-arg EXAMPLE=csrsigner -t reconq-csrsigner:dev .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG EXAMPLE=csrsigner
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /controller "./examples/${EXAMPLE}"

# The binary is static, and a Pod is given the API server's certificate.
FROM scratch
COPY --from=build /controller /controller
USER 65532:65532
ENTRYPOINT ["/controller"]
