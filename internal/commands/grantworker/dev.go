package grantworker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/internal/rigs/servers"
	"github.com/grantworker/grantworker/store"
	catalogs "github.com/grantworker/grantworker/store/catalog"
)

type devCommand struct {
	Dir     string `default:".grantworker" type:"path" help:"Where the servers keep their data between runs."`
	Catalog string `placeholder:"FILE" help:"Apply this catalog at the start. Without it, a first run gets the example, and later runs keep what they have."`
	AnyPort bool   `help:"Take any free ports, rather than 8080, 14222, 15432 and 16379 where those are free."`
}

func (d devCommand) Run(ctx context.Context, env *cli.Env) error {
	seed, err := d.seed(env)
	if err != nil {
		return err
	}
	env.Notef("Starting Postgres, NATS and Redis in %s", d.Dir)
	postgres, err := servers.StartPostgres(ctx, servers.PostgresOptions{Dir: d.Dir, Port: d.port(ctx, 15432)})
	if err != nil {
		return err
	}
	defer postgres.Stop()
	nats, err := servers.StartNATS(ctx, servers.NATSOptions{Dir: d.Dir, Port: d.port(ctx, 14222)})
	if err != nil {
		return err
	}
	defer nats.Stop()
	redis, err := servers.StartRedis(ctx, servers.RedisOptions{Dir: d.Dir, Port: d.port(ctx, 16379), Args: []string{"--save", ""}})
	if err != nil {
		return err
	}
	defer redis.Stop()

	// Every address is set here, so that settings meant for other servers cannot apply.
	settings := map[string]string{
		"GRANT_DATABASE_URL": postgres.URL(), "GRANT_NATS_URL": nats.URL(), "GRANT_REDIS_URL": redis.URL(),
		"GRANT_HTTP_ADDR": "127.0.0.1:" + strconv.Itoa(d.port(ctx, 8080)), "GRANT_LOG_FORMAT": "text",
		"GRANT_LOG_LEVEL": os.Getenv("GRANT_LOG_LEVEL"),
	}
	c, err := config.Load(ctx, func(name string) string { return settings[name] })
	if err != nil {
		return err
	}
	items, err := d.applySeed(ctx, env, c, seed)
	if err != nil {
		return err
	}
	token, err := d.token()
	if err != nil {
		return err
	}
	c.APITokens = config.Tokens{token}
	w, err := listen(ctx, env, c)
	if err != nil {
		return err
	}

	exports := fmt.Sprintf("export GRANT_DATABASE_URL='%s'\nexport GRANT_NATS_URL='%s'\nexport GRANT_REDIS_URL='%s'\nexport API='http://%s' TOKEN='%s'\n",
		postgres.URL(), nats.URL(), redis.URL(), w.Addr(), string(token.Token))
	envFile := filepath.Join(d.Dir, "env")
	if err := os.WriteFile(envFile, []byte(exports), 0o600); err != nil {
		return err
	}
	defer os.Remove(envFile)
	_, _ = fmt.Fprintf(env.Stdout, devGuide, exports, shellQuote(envFile), sampleItem(items),
		shellQuote(sibling("publisher")), shellQuote(sibling("grantworker")), w.Addr())
	return w.Run(ctx)
}

const devGuide = `
These are the settings:

%s
In another terminal, load them and send an event:

  . %s
  echo '{"type":"purchase","order_id":"A1001","uid":20001,"item_id":%d}' | %s send - --wait
  %s explain --order A1001

The console is at http://%s/console; sign in with the TOKEN. Ctrl-C stops everything.

`

// port returns the usual port if it is free, and otherwise 0 for any.
func (d devCommand) port(ctx context.Context, usual int) int {
	if d.AnyPort {
		return 0
	}
	probe, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(usual))
	if err != nil || probe.Close() != nil {
		return 0
	}
	return usual
}

// seed reads the catalog to start from, so that its mistakes show before any server starts.
func (d devCommand) seed(env *cli.Env) (catalog.Catalog, error) {
	if d.Catalog == "" {
		return catalogfile.Parse(catalogfile.Example())
	}
	return catalogArgument{d.Catalog}.read(env)
}

// applySeed applies the catalog, and returns the items in force. The example never replaces the catalog of an earlier run.
func (d devCommand) applySeed(ctx context.Context, env *cli.Env, c *config.Config, seed catalog.Catalog) ([]catalog.Item, error) {
	s, err := c.OpenStore(c.StoreOptions(nil))
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := s.Migrate(ctx, env.NoteUpgrade); err != nil {
		return nil, err
	}
	switch rules, err := s.Rules(ctx); {
	case errors.Is(err, store.ErrNoCatalog):
	case err != nil:
		return nil, err
	case d.Catalog == "":
		return rules.Catalog.Items, nil
	}
	change, err := catalogs.Apply(ctx, s, seed, "grantworker dev")
	if _, refused := errors.AsType[catalog.Mistakes](err); refused {
		return nil, fmt.Errorf("%w\nTo start without the data of earlier runs, delete %s or name another --dir", err, d.Dir)
	}
	if err == nil && d.Catalog != "" {
		printChange(env, change, false)
	}
	return seed.Items, err
}

// sampleItem is the item of the guide's order: the first that is not retired, if there is one.
func sampleItem(items []catalog.Item) int64 {
	return items[max(0, slices.IndexFunc(items, func(i catalog.Item) bool { return !i.Retired }))].ID
}

// token returns an API token that has every scope, and stays the same between runs.
func (d devCommand) token() (config.Token, error) {
	path := filepath.Join(d.Dir, "token")
	secret, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(secret) == 0 {
		secret = []byte(rand.Text())
		err = os.WriteFile(path, secret, 0o600)
	}
	scopes := []string{config.ScopeRead, config.ScopeSpend, config.ScopeBuy, config.ScopeOperate, config.ScopeAdjust, config.ScopePrivacy, config.ScopeSendAny}
	return config.Token{Name: "dev", Token: config.Secret(strings.TrimSpace(string(secret))), Scopes: scopes}, err
}

// sibling returns the path of a program installed beside this one, or its bare name.
func sibling(name string) string {
	self, _ := os.Executable() // without it, the look-up below fails
	path := filepath.Join(filepath.Dir(self), name)
	if _, err := os.Stat(path); err != nil {
		return name
	}
	return path
}

func shellQuote(s string) string {
	if !strings.ContainsAny(s, " \t\n'\"\\$`&|;<>()*?[]{}#~!") {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
