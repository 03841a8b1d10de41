//go:build containers

package servertest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

// The variables and their defaults are those of deploy/compose.yaml.
var (
	postgresImage = cmp.Or(os.Getenv("POSTGRES_IMAGE"), "postgres:17-alpine")
	natsImage     = cmp.Or(os.Getenv("NATS_IMAGE"), "nats:2.15-alpine")
	redisImage    = cmp.Or(os.Getenv("REDIS_IMAGE"), "redis:7-alpine")
)

type containers struct{}

func init() { source = containers{} }

func (containers) postgres(ctx context.Context) (string, func(), error) {
	password := rand.Text()
	command := []string{"postgres"}
	for name, value := range postgresSettings {
		command = append(command, "-c", name+"="+value)
	}
	addr, stop, err := startContainer(ctx, postgresImage, "5432/tcp",
		// The image starts the server once to set it up, and then for good.
		wait.ForLog("ready to accept connections").WithOccurrence(2),
		testcontainers.WithEnv(map[string]string{"POSTGRES_PASSWORD": password}),
		testcontainers.WithCmd(command...))
	return "postgres://postgres:" + password + "@" + addr + "/postgres?sslmode=disable", stop, err
}

func (containers) redis(ctx context.Context) (string, func(), error) {
	password := rand.Text()
	addr, stop, err := startContainer(ctx, redisImage, "6379/tcp",
		wait.ForLog("Ready to accept connections"),
		testcontainers.WithCmd("redis-server", "--save", "", "--requirepass", password))
	return "redis://default:" + password + "@" + addr, stop, err
}

func (containers) nats(ctx context.Context) (string, func(), error) {
	const path = "/etc/nats/test.conf"
	config := strings.NewReader("jetstream { max_file_store: 1TB }\n")
	addr, stop, err := startContainer(ctx, natsImage, "4222/tcp",
		wait.ForLog("Server is ready"),
		testcontainers.WithFiles(testcontainers.ContainerFile{Reader: config, ContainerFilePath: path, FileMode: 0o644}),
		testcontainers.WithCmd("nats-server", "--config", path))
	return "nats://" + addr, stop, err
}

func startContainer(ctx context.Context, image, port string, ready wait.Strategy, opts ...testcontainers.ContainerCustomizer) (addr string, stop func(), err error) {
	container, err := testcontainers.Run(ctx, image, append(opts,
		testcontainers.WithExposedPorts(port),
		testcontainers.WithWaitStrategy(ready, wait.ForListeningPort(port)))...)
	if err == nil {
		addr, err = container.PortEndpoint(ctx, port, "")
	}
	if err != nil {
		return "", nil, errors.Join(err, testcontainers.TerminateContainer(container))
	}
	return addr, func() { _ = testcontainers.TerminateContainer(container) }, nil
}
