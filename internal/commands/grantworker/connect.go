package grantworker

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/consumer/binding"
	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/store"
)

// database opens the store, for writing if the command is going to.
func database(ctx context.Context, env *cli.Env, writes bool) (*store.Store, error) {
	s, _, err := databaseAndSettings(ctx, env, writes)
	return s, err
}

// databaseAndSettings is [database] for a command that also uses other servers. It names those that it cannot do without.
func databaseAndSettings(ctx context.Context, env *cli.Env, writes bool, needs ...config.Need) (*store.Store, *config.Config, error) {
	settings, err := env.Config(ctx, append([]config.Need{config.Postgres}, needs...)...)
	if err != nil {
		return nil, nil, err
	}
	open := env.Reader
	if writes {
		open = env.Writer
	}
	s, err := open(ctx, settings)
	return s, settings, err
}

// optionalJetStream returns nil, and no error, if GRANT_NATS_URL is not set.
func optionalJetStream(env *cli.Env, settings *config.Config) (jetstream.JetStream, error) {
	if settings.NATSURL == "" {
		return nil, nil
	}
	conn, err := env.NATS(settings)
	if err != nil {
		return nil, err
	}
	return settings.NATSDomain.JetStream(conn)
}

// boundJetStream is [optionalJetStream], but fails if the stream is another database's, since that says nothing about this one.
func boundJetStream(ctx context.Context, env *cli.Env, s *store.Store, settings *config.Config) (jetstream.JetStream, error) {
	js, err := optionalJetStream(env, settings)
	if js == nil || err != nil {
		return nil, err
	}
	if err := pairOf(s, js, settings).Check(ctx); err != nil {
		return nil, err
	}
	return js, nil
}

func pairOf(s *store.Store, js jetstream.JetStream, settings *config.Config) *binding.Pair {
	return &binding.Pair{Store: s, JetStream: js, Namespace: settings.Namespace, Server: settings.NATSServer()}
}
