// Package binding ties a database and a stream of events to each other, so that no
// worker settles one environment's events in another's database.
//
// The database has a row that names the stream, and the stream has a mark that names
// the database. Either can be lost, in a restore or with a deleted stream, and is
// then written again if what is left shows that the two belong together.
package binding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

var (
	// ErrMismatch means that the database or the stream belongs to another, or may.
	ErrMismatch = errors.New("the database and the stream are not bound to each other")
	// ErrInUse comes with [ErrMismatch] while workers of another copy of the database
	// are reading the stream. After a restore or a failover it passes.
	ErrInUse = errors.New("workers of another copy of this database are reading the stream")
)

// NATSError is a failure to ask NATS, as opposed to the database.
type NATSError struct{ error }

func (e NATSError) Unwrap() error { return e.error }

// Pair is a database and the streams that the settings give it. It is safe for
// concurrent use.
type Pair struct {
	Store     *store.Store
	JetStream jetstream.JetStream
	Namespace client.Namespace
	// Server is the address of NATS, without credentials.
	Server string

	// held is the mark under which this process last worked.
	held atomic.Pointer[mark]
}

// sides is what the database and the stream say of each other.
type sides struct {
	id     report.Identity
	row    report.Binding
	now    time.Time
	stream jetstream.Stream
	// mark is nil if the stream has none.
	mark *mark
}

func (p *Pair) read(ctx context.Context, stream jetstream.Stream) (s sides, err error) {
	s.stream = stream
	// The row comes first because it is committed last.
	if s.id, s.row, s.now, err = report.ReadBinding(ctx, p.Store); err == nil {
		s.mark, err = readMark(ctx, stream)
	}
	return s, err
}

// Check returns [ErrMismatch] if the two do not belong together. It changes nothing,
// and the database may be a standby. A stream that does not exist is no mismatch.
func (p *Pair) Check(ctx context.Context) error {
	stream, err := p.JetStream.Stream(ctx, p.Namespace.Stream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return NATSError{err}
	}
	_, err = p.admit(ctx, stream, false)
	return err
}

// Bind is [Pair.Check] for a worker. It also writes whatever either side lacks.
func (p *Pair) Bind(ctx context.Context, stream jetstream.Stream) error {
	err := p.bind(ctx, stream)
	if errors.Is(err, admin.ErrRebound) {
		return p.bind(ctx, stream)
	}
	return err
}

func (p *Pair) bind(ctx context.Context, stream jetstream.Stream) error {
	s, err := p.admit(ctx, stream, true)
	if err != nil {
		return err
	}
	want := mark{Identity: s.id, since: s.now}
	if s.mark != nil {
		want.since, want.ousted = s.mark.since, s.mark.ousted
	} else if s.row.Stream != "" {
		want.since = s.row.Since
	}
	marked := s.mark != nil && s.mark.Identity == s.id
	if !marked || !s.row.Since.Equal(want.since) || !slices.Contains(s.row.Servers, p.Server) {
		err = admin.Bind(ctx, p.Store, p.rebinding(s, want), func() error {
			if marked {
				return nil
			}
			return p.writeMark(ctx, s, want)
		})
	}
	if err == nil {
		p.held.Store(&want)
	}
	return err
}

func (p *Pair) rebinding(s sides, to mark) admin.Rebinding {
	return admin.Rebinding{Replaces: s.row.Since, To: report.Binding{Stream: p.Namespace.Stream(), Since: to.since, Servers: []string{p.Server}}}
}

// Adoption is what [Pair.Adopt] did, or would do.
type Adoption struct {
	Database string `json:"database"`
	Stream   string `json:"stream"`
	// Mismatch is why workers refuse the pair. Without one there is nothing to adopt.
	Mismatch string `json:"mismatch,omitempty"`
	Adopted  bool   `json:"adopted"`
}

// Adopt binds the two to each other whatever they were bound to, which stops the
// workers of their former partners. If by is nil it is only a preview.
func (p *Pair) Adopt(ctx context.Context, by *action.Operator) (Adoption, error) {
	a := Adoption{Database: p.Store.Server(), Stream: p.streamName()}
	stream, err := p.JetStream.Stream(ctx, p.Namespace.Stream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return a, fmt.Errorf("there is no stream %s; declare it, or start a worker once, which creates it", a.Stream)
	} else if err != nil {
		return a, err
	}
	s, err := p.admit(ctx, stream, true)
	refusal, ok := errors.AsType[mismatch](err)
	if !ok {
		return a, err
	}
	if a.Mismatch = refusal.cause.Error(); by == nil {
		return a, nil
	}
	if err := by.Check(); err != nil {
		return a, err
	}
	want := mark{Identity: s.id, since: s.now}
	switch {
	case s.mark == nil, s.mark.Origin != s.id.Origin, s.mark.Identity == s.id:
	case s.mark.Copy != s.id.Copy:
		want.ousted = s.mark.Copy
	default:
		want.ousted = s.mark.Started
	}
	change := p.rebinding(s, want)
	change.By, change.Summary = by, fmt.Sprintf("adopted the stream %s, although %s", a.Stream, a.Mismatch)
	err = admin.Bind(ctx, p.Store, change, func() error { return p.writeMark(ctx, s, want) })
	a.Adopted = err == nil
	return a, err
}

func (p *Pair) streamName() string { return p.Namespace.Stream() + " on " + p.Server }
