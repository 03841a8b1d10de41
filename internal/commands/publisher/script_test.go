package publisher

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/internal/wire"
)

func TestMain(m *testing.M) {
	testscript.Main(servertest.Suite{M: m}, map[string]func(){
		"publisher": func() { os.Exit(Main()) },
	})
}

// stage is a script's fleet, with the example catalog and no worker at first.
type stage struct {
	*fleettest.Fleet
	t       testing.TB
	replica *fleettest.Replica
}

// stageCommands are what scripts can do besides running publisher. What they
// return is their output.
var stageCommands = map[string]func(s *stage, args []string) []string{
	"start-worker": func(s *stage, _ []string) []string { s.replica = s.Start(); return nil },
	"stop-worker":  func(s *stage, _ []string) []string { s.replica.Stop(); return nil },
	"drained":      func(s *stage, _ []string) []string { s.AwaitAcked(); return nil },
	"sql":          func(s *stage, args []string) []string { return s.Rows(args[0]) },
	"await-sql":    func(s *stage, args []string) []string { s.AwaitRows(args[0], args[1:]...); return nil },
	"alter": func(s *stage, args []string) []string {
		_, err := s.DB.Exec(s.t.Context(), args[0])
		require.NoError(s.t, err)
		return nil
	},
	// live TYPE BODY..., in which \n is a line end
	"live": func(s *stage, args []string) []string {
		for _, body := range args[1:] {
			s.Publish(client.Live, args[0], strings.ReplaceAll(body, `\n`, "\n"))
		}
		return nil
	},
	// trim LANE SEQUENCE removes the lane's messages up to that one.
	"trim": func(s *stage, args []string) []string {
		last, err := strconv.ParseUint(args[1], 10, 64)
		require.NoError(s.t, err)
		lane := jetstream.WithPurgeSubject(s.Namespace.Subject(client.Lane(args[0]), "*"))
		require.NoError(s.t, s.stream().Purge(s.t.Context(), lane, jetstream.WithPurgeSequence(last+1)))
		return nil
	},
	// stream gives the counts, and then each message's sequence, lane, type and events.
	"stream": func(s *stage, _ []string) []string {
		stream := s.stream()
		state := stream.CachedInfo().State
		lines := []string{fmt.Sprintf("%d messages, %d consumers", state.Msgs, state.Consumers)}
		for sequence := state.FirstSeq; sequence <= state.LastSeq; sequence++ {
			if msg, err := stream.GetMsg(s.t.Context(), sequence); err == nil {
				_, subject, _ := strings.Cut(msg.Subject, "grants.")
				lines = append(lines, fmt.Sprint(sequence, " ", subject, " ", 1+strings.Count(string(msg.Data), "\n")))
			}
		}
		return lines
	},
	// fill PERCENT sets the stream's limit so that it is that full, and keeps the workers from trimming it.
	"fill": func(s *stage, args []string) []string {
		percent, _ := strconv.ParseUint(args[0], 10, 64)
		info := s.stream().CachedInfo()
		info.Config.MaxBytes, info.Config.Metadata = int64(info.State.Bytes*100/percent), nil
		_, err := s.JS.UpdateStream(s.t.Context(), info.Config)
		require.NoError(s.t, err)
		return nil
	},
	// await-hold SEQUENCE waits until a replay's hold has come that far.
	"await-hold": func(s *stage, args []string) []string {
		least, _ := strconv.ParseUint(args[0], 10, 64)
		fleettest.Await(s.t, func(t *assert.CollectT) {
			var furthest uint64
			for consumer := range s.stream().ListConsumers(s.t.Context()).Info() {
				if from, held := wire.HeldFrom(consumer.Config); held {
					furthest = from
				}
			}
			require.GreaterOrEqual(t, furthest, least)
		})
		return nil
	},
	"await-messages": func(s *stage, args []string) []string {
		least, _ := strconv.ParseUint(args[0], 10, 64)
		fleettest.Await(s.t, func(t *assert.CollectT) { require.GreaterOrEqual(t, s.stream().CachedInfo().State.Msgs, least) })
		return nil
	},
}

func (s *stage) stream() jetstream.Stream {
	stream, err := s.JS.Stream(s.t.Context(), s.Namespace.Stream())
	require.NoError(s.t, err)
	return stream
}

func TestScripts(t *testing.T) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, command := range stageCommands {
		commands[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			out := ts.Stdout()
			for _, line := range command(ts.Value("stage").(*stage), args) {
				_, _ = fmt.Fprintln(out, line)
			}
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Cmds: commands, Setup: func(env *testscript.Env) error {
		t := env.T().(testing.TB)
		fleet := fleettest.New(t, "")
		fleet.Settings["GRANT_DATABASE_TIMEOUT"] = "30s" // for a loaded machine
		for name, value := range fleet.Settings {
			env.Setenv(name, value)
		}
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		env.Values["stage"] = &stage{Fleet: fleet, t: t}
		return nil
	}})
}
