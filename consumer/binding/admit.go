package binding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/store/report"
)

// mismatch is an [ErrMismatch] that names both sides.
type mismatch struct {
	database, stream string
	cause            error
}

func (m mismatch) Error() string {
	return fmt.Sprintf("the database %s and the stream %s are not bound to each other: %v. "+
		"Check GRANT_DATABASE_URL, GRANT_NATS_URL and GRANT_NAMESPACE; if they are meant to be a pair, run `grantworker adopt`",
		m.database, m.stream, m.cause)
}

func (m mismatch) Unwrap() []error { return []error{ErrMismatch, m.cause} }

func (p *Pair) refuse(format string, args ...any) error {
	return mismatch{p.Store.Server(), p.streamName(), fmt.Errorf(format, args...)}
}

// admit reads both sides and judges them. asWorker is for a caller that would go on to bind them.
// It looks twice before it refuses, since another replica may have bound them in the middle of the first look.
func (p *Pair) admit(ctx context.Context, stream jetstream.Stream, asWorker bool) (s sides, err error) {
	for range 2 {
		if s, err = p.read(ctx, stream); err != nil {
			break
		}
		if s.mark == nil {
			err = p.judgeUnmarked(ctx, s, asWorker)
		} else {
			err = p.judgeMarked(ctx, s, asWorker)
		}
		if !errors.Is(err, ErrMismatch) {
			break
		}
	}
	return s, err
}

func (p *Pair) boundElsewhere(row report.Binding) error {
	return p.refuse("the database has been bound to the stream %s on %s since %s", row.Stream, strings.Join(row.Servers, " or "), clock(row.Since))
}

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// judgeMarked is for a stream that names a database. That database's own row may be missing or older, as after a restore.
func (p *Pair) judgeMarked(ctx context.Context, s sides, asWorker bool) error {
	held := p.held.Load()
	switch m := s.mark; {
	case m.Origin != s.id.Origin, m.ousted == s.id.Copy, m.ousted == s.id.Started:
		return p.refuse("the stream has been bound to another database, at %s, since %s", m.server, clock(m.since))
	case s.row.Since.After(m.since):
		return p.boundElsewhere(s.row)
	case m.Identity == s.id, !asWorker && m.Copy == s.id.Copy:
		return nil
	case held != nil && held.Identity == m.Identity:
		return nil // This process's own database has restarted, failed over or been restored.
	}
	// Only this tells a restore from a copy that was made for staging: the original is still at work.
	busy, err := inUse(ctx, s.stream)
	if busy {
		return p.refuse("%w, at %s", ErrInUse, s.mark.server)
	}
	return err
}

// judgeUnmarked is for a stream that is new, was made again, or is older than bindings.
func (p *Pair) judgeUnmarked(ctx context.Context, s sides, asWorker bool) error {
	bound := s.row.Stream != ""
	if bound && s.row.Stream != p.Namespace.Stream() {
		return p.boundElsewhere(s.row)
	}
	if slices.Contains(s.row.Servers, p.Server) {
		return nil
	}
	acked, used, err := sampleAcked(ctx, s.stream, p.Namespace)
	if err != nil {
		return err
	}
	if len(acked) > 0 {
		known, err := report.CountKnown(ctx, p.Store, acked)
		if err == nil && known < len(acked) {
			return p.refuse("the database knows only %d of a sample of %d events that workers have acked on the stream", known, len(acked))
		}
		return err
	}
	switch {
	case bound:
		return p.boundElsewhere(s.row)
	case !used && (!asWorker || !p.hasResults(ctx)):
		return nil
	}
	trimmed, err := report.ExplainedGaps(ctx, p.Store, s.stream.CachedInfo().Created)
	if err == nil && len(trimmed) == 0 {
		return p.refuse("workers have used the streams, and no acked event is left to show whose they are")
	}
	return err
}
