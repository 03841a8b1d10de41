package servers_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers"
)

const parentDirVariable = "SERVERS_TEST_PARENT_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(parentDirVariable); dir != "" {
		actAsParent(dir)
	}
	os.Exit(m.Run())
}

// actAsParent starts both children, prints their addresses and waits to be killed.
func actAsParent(dir string) {
	pg, err := servers.StartPostgres(context.Background(), servers.PostgresOptions{Dir: dir})
	if err != nil {
		panic(err)
	}
	rd, err := servers.StartRedis(context.Background(), servers.RedisOptions{Dir: dir})
	if err != nil {
		panic(err)
	}
	fmt.Println(pg.Addr(), rd.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func TestChildrenEndWithAKilledParent(t *testing.T) {
	t.Parallel()
	parent := exec.Command(os.Args[0])
	dir := t.TempDir()
	parent.Env, parent.Stderr = append(os.Environ(), parentDirVariable+"="+dir), os.Stderr
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	output, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	var postgresAddr, redisAddr string
	_, err = fmt.Fscanln(bufio.NewReader(output), &postgresAddr, &redisAddr)
	require.NoError(t, err)
	require.True(t, listening(postgresAddr) && listening(redisAddr))

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(dir, "postgres", "data", "postmaster.pid"))
		return os.IsNotExist(err) && !listening(postgresAddr) && !listening(redisAddr)
	}, 30*time.Second, 20*time.Millisecond)
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	private := t.TempDir()
	require.NoError(t, os.Chmod(private, 0o700))
	opts := servers.PostgresOptions{Dir: filepath.Join(private, "my data"), Settings: map[string]string{"work_mem": "7MB"}}
	pg, err := servers.StartPostgres(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(pg.Stop)
	require.Equal(t, "7MB", query(t, pg.URL(), "show work_mem"))
	query(t, pg.URL(), "create table kept as select 'here' as word")

	group, err := syscall.Getpgid(pg.PID())
	require.NoError(t, err)
	require.NotEqual(t, syscall.Getpgrp(), group, "Ctrl-C would reach it")

	stranger, err := url.Parse(pg.URL())
	require.NoError(t, err)
	stranger.User = url.UserPassword("postgres", "postgres")
	_, err = pgx.Connect(t.Context(), stranger.String())
	require.ErrorContains(t, err, "password authentication failed")

	_, err = servers.StartPostgres(t.Context(), opts)
	require.ErrorIs(t, err, servers.ErrInUse)
	require.ErrorContains(t, err, opts.Dir)

	before := pg.URL()
	pg.Crash()
	require.False(t, listening(pg.Addr()))
	require.NoError(t, pg.Start(t.Context()))
	require.Equal(t, "here", query(t, before, "select word from kept"))
	pg.Stop()

	_, err = servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: opts.Dir, Settings: map[string]string{"no_such": "1"}})
	require.ErrorContains(t, err, `unrecognized configuration parameter "no_such"`)

	opts.Port = pg.Port()
	nextRun, err := servers.StartPostgres(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(nextRun.Stop)
	require.Equal(t, "here", query(t, before, "select word from kept"))
}

func TestRedis(t *testing.T) {
	t.Parallel()
	ctx, opts := t.Context(), servers.RedisOptions{Dir: t.TempDir()}
	rd, err := servers.StartRedis(ctx, opts)
	require.NoError(t, err)
	t.Cleanup(rd.Stop)
	parsed, err := redis.ParseURL(rd.URL())
	require.NoError(t, err)
	client := redis.NewClient(parsed)
	defer client.Close()

	stranger := redis.NewClient(&redis.Options{Addr: rd.Addr()})
	defer stranger.Close()
	require.ErrorContains(t, stranger.Ping(ctx).Err(), "NOAUTH")

	_, err = servers.StartRedis(ctx, opts)
	require.ErrorIs(t, err, servers.ErrInUse)

	require.NoError(t, client.Set(ctx, "before stop", 1, 0).Err())
	require.NoError(t, syscall.Kill(rd.PID(), syscall.SIGSTOP))
	rd.Stop()
	require.NoError(t, rd.Start(ctx))
	require.NoError(t, client.Set(ctx, "before crash", 1, 0).Err())
	rd.Crash()
	require.NoError(t, rd.Start(ctx))
	require.Equal(t, []string{"before stop"}, client.Keys(ctx, "*").Val())
}

func TestNATS(t *testing.T) {
	t.Parallel()
	ctx, opts := t.Context(), servers.NATSOptions{Dir: t.TempDir(), ConfigFile: filepath.Join(t.TempDir(), "nats.conf")}
	require.NoError(t, os.WriteFile(opts.ConfigFile, []byte("max_payload: 4096\n"), 0o600))
	ns, err := servers.StartNATS(ctx, opts)
	require.NoError(t, err)
	t.Cleanup(ns.Stop)
	connect := func() jetstream.JetStream {
		conn, err := nats.Connect(ns.URL(), nats.NoReconnect())
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		require.EqualValues(t, 4096, conn.MaxPayload())
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		return js
	}
	_, err = connect().CreateStream(ctx, jetstream.StreamConfig{Name: "KEPT"})
	require.NoError(t, err)

	_, err = servers.StartNATS(ctx, opts)
	require.ErrorIs(t, err, servers.ErrInUse)
	_, err = servers.StartNATS(ctx, servers.NATSOptions{Dir: t.TempDir(), Port: ns.Port()})
	require.ErrorContains(t, err, fmt.Sprintf("port %d is in use", ns.Port()))

	ns.Stop()
	require.NoError(t, ns.Start(ctx))
	_, err = connect().Stream(ctx, "KEPT")
	require.NoError(t, err)
}

func TestAWrongOverrideIsNamed(t *testing.T) {
	t.Setenv("GRANT_TEST_POSTGRES_BIN", t.TempDir())
	t.Setenv("GRANT_TEST_REDIS_BIN", filepath.Join(t.TempDir(), "valkey-server"))
	_, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir()})
	require.ErrorContains(t, err, "GRANT_TEST_POSTGRES_BIN")
	_, err = servers.StartRedis(t.Context(), servers.RedisOptions{Dir: t.TempDir()})
	require.ErrorContains(t, err, "GRANT_TEST_REDIS_BIN")
}

func TestFreePortNeverRepeats(t *testing.T) {
	seen := map[int]bool{}
	for range 300 { // Chance alone would repeat one all but certainly.
		port, err := servers.FreePort()
		require.NoError(t, err)
		require.False(t, seen[port])
		seen[port] = true
	}
}

// query runs sql and returns the first value of its result, if it has one.
func query(t *testing.T, databaseURL, sql string) (value string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), sql)
	_, err = pgx.ForEachRow(rows, []any{&value}, func() error { return nil })
	require.NoError(t, err)
	return value
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
