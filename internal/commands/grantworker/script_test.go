package grantworker_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/commands/grantworker"
	"github.com/grantworker/grantworker/internal/commands/publisher"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/store"
)

func TestMain(m *testing.M) {
	testscript.Main(servertest.Suite{M: m}, map[string]func(){
		"grantworker": func() { os.Exit(grantworker.Main()) },
		"publisher":   func() { os.Exit(publisher.Main()) },
	})
}

// TestScripts runs each file in testdata with an empty database, a NATS server
// and a namespace in Redis of its own. Scripts have these further commands:
//
//	exits CODE PROGRAM ARG...        like exec, but requires that exit code
//	eventually REGEXP PROGRAM ARG... runs the program until its output matches
//	sql STATEMENT                    prints rows, with | between columns
//	settle FILE                      settles JSON Lines, with no worker, and prints the outcomes
//	spend UID ITEM QUANTITY          spends, as the API does for a token named shop
//	buy UID ITEM QUANTITY KEY        buys, likewise
//	post ENVFILE EVENT               posts an event to a running dev
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "eventually": eventually, "sql": sql, "settle": settle, "spend": spend, "buy": buy, "post": post,
		},
	})
}

func setUp(env *testscript.Env) error {
	t := env.T().(testing.TB)
	port, err := servers.FreePort()
	if err != nil {
		return err
	}
	env.Setenv("GRANT_DATABASE_URL", servertest.Database(t))
	env.Setenv("GRANT_NATS_URL", servertest.NATS(t))
	env.Setenv("GRANT_REDIS_URL", servertest.Redis(t))
	env.Setenv("GRANT_NAMESPACE", "script"+strconv.Itoa(port))
	env.Setenv("GRANT_HTTP_ADDR", "127.0.0.1:"+strconv.Itoa(port))
	env.Setenv("GRANT_DATABASE_TIMEOUT", "30s") // for a loaded machine
	env.Setenv("GORACE", "atexit_sleep_ms=0")   // or each command takes a second to exit
	return nil
}

func usage(ts *testscript.TestScript, wrong bool, form string) {
	if wrong {
		ts.Fatalf("usage: %s", form)
	}
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, negated || len(args) < 2, "exits CODE PROGRAM ARG...")
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, not %s", code, args[0])
	}
}

func eventually(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, negated || len(args) < 2, "eventually REGEXP PROGRAM ARG...")
	want, err := regexp.Compile("(?m)" + args[0])
	ts.Check(err)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && want.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %s", args[0])
}

func sql(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, negated || len(args) != 1, "sql STATEMENT")
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, ts.Getenv("GRANT_DATABASE_URL"))
	ts.Check(err)
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, args[0]).ReadAll()
	ts.Check(err)
	out := ts.Stdout()
	for _, result := range results {
		for _, row := range result.Rows {
			_, _ = fmt.Fprintf(out, "%s\n", bytes.Join(row, []byte("|")))
		}
	}
}

func openStore(ts *testscript.TestScript) *store.Store {
	config, err := pgxpool.ParseConfig(ts.Getenv("GRANT_DATABASE_URL"))
	ts.Check(err)
	s, err := store.Open(config, store.Options{Timeout: time.Minute})
	ts.Check(err)
	return s
}

func spend(ts *testscript.TestScript, negated bool, args []string) {
	request := decide.Request{Caller: "shop", Key: rand.Text()}
	_, err := fmt.Sscan(strings.Join(args, " "), &request.UID, &request.Use.ItemID, &request.Use.Quantity)
	usage(ts, negated || len(args) != 3 || err != nil, "spend UID ITEM QUANTITY")
	ask(ts, request)
}

func buy(ts *testscript.TestScript, negated bool, args []string) {
	request := decide.Request{Caller: "shop", Buy: new(decide.Buy)}
	_, err := fmt.Sscan(strings.Join(args, " "), &request.UID, &request.Buy.ItemID, &request.Buy.Quantity, &request.Key)
	usage(ts, negated || len(args) != 4 || err != nil, "buy UID ITEM QUANTITY KEY")
	ask(ts, request)
}

func ask(ts *testscript.TestScript, request decide.Request) {
	s := openStore(ts)
	defer s.Close()
	answer, err := s.Answer(context.Background(), request)
	ts.Check(err)
	if answer.Denial != "" {
		ts.Fatalf("the request was denied: %s", answer.Denial)
	}
}

func settle(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, negated || len(args) != 1, "settle FILE")
	s := openStore(ts)
	defer s.Close()
	var events []grants.Event
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		e := grants.Decode("", []byte(line))
		e.ReceivedAt = time.Now()
		events = append(events, e)
	}
	verdicts, err := s.Settle(context.Background(), events)
	ts.Check(err)
	for _, v := range verdicts {
		_, _ = fmt.Fprintln(ts.Stdout(), strings.TrimSpace(string(v.Outcome)+" "+string(v.Reason)))
	}
}
