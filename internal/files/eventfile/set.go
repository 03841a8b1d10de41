// Package eventfile reads a whole file of events, in JSON or as a table, and
// checks it before anything is done with it.
package eventfile

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

// Repeats says what identical rows of one order mean.
type Repeats string

// The meanings. With none given, identical rows are a problem.
const (
	Sum  Repeats = "sum"
	Once Repeats = "once"
)

// Options say how to read a file.
type Options struct {
	// Type is that of every event. Empty leaves it to each row.
	Type    string
	Repeats Repeats
	// Where chooses the orders to take. Each condition must hold.
	Where []Condition
	// KeepRows makes [Set.WriteWithheld] possible, at the cost of a temporary file.
	KeepRows bool
}

// Problem is why a row cannot be sent.
type Problem struct {
	Row  int
	Text string
}

// Set is a file's events, ready to send. Close it after use.
type Set struct {
	Name string
	// Unit is what the file's numbers count: "row", "line" or "event".
	Unit string
	Rows int
	// Problems has one entry for each row that is at fault, in order.
	Problems []Problem
	// Withheld adds the sound rows of orders that have a row at fault.
	Withheld []Problem
	// Repeated counts the rows that were dropped as repeats.
	Repeated int
	// LeftOut counts the rows that [Options.Where] did not take.
	LeftOut int
	// OwnQuantities is whether a list of users gave each a quantity.
	OwnQuantities bool
	// MarkedIDs is whether the orders' ids were [table.Reader.Marked].
	MarkedIDs bool
	Notes     []string

	opts   Options
	filter filter
	doubts doubts
	// isList is whether an order is one row, of which others can only be repeats.
	isList bool
	// A million events are a few blocks without pointers, which keeps them
	// small and costs the garbage collector nothing.
	blocks  [][]byte
	records []record
	types   []string
	typeIDs map[string]uint16
	seed    maphash.Seed
	// faultyOrders gives the first faulty row of each order that has one.
	faultyOrders map[order]int
	// recurring holds the hashes that several events have, once Recurs has been called.
	recurring map[uint64]bool
	// ignoresFields is whether --ignore names a field that a worker would heed.
	ignoresFields bool
	// header is nil for JSON.
	header  []string
	spool   *spool
	line    []byte
	members []member
}

// record is one row's event, as JSON in a block.
type record struct {
	boundary           uint64 // a hash
	row                int32
	block, start, size uint32
	typ                uint16
	// inOrder is false for a like or a registration, which stands alone.
	inOrder, dropped bool
	// lacksUID marks a row that has to take its user from another of its order.
	lacksUID bool
}

const (
	blockBytes = 1 << 20
	maxRows    = 50_000_000
	maxTypes   = 1000
	// maxProblems bounds the work spent on a file that is not what it should be.
	maxProblems = 1_000_000
	// A longer name could never be set, and might not fit a message.
	maxNameBytes = 1024
)

var errManyRows = errors.New("it has more than 50 million rows; split it")

// order is a boundary whose rows stand or fall together.
type order struct{ source, id string }

func orderOf(e *grants.Event) (order, bool) {
	o := order{e.SourceName(), e.BusinessID()}
	return o, o.id != "" && e.Type != grants.TypeLike && e.Type != grants.TypeRegistration
}

// Read reads JSON Lines, a JSON array or a table. An error means that the file
// cannot be read at all; the faults of single rows are in [Set.Problems].
func Read(f *table.File, opts Options) (*Set, error) {
	if f.Text != nil && looksLikeJSON(f) {
		return read(f, opts, (*Set).readJSON)
	}
	return read(f, opts, (*Set).readTable)
}

func read(f *table.File, opts Options, fill func(*Set, *table.File) error) (_ *Set, err error) {
	s := &Set{Name: f.Name, Unit: "row", opts: opts, seed: maphash.MakeSeed(), typeIDs: map[string]uint16{}, faultyOrders: map[order]int{}}
	s.doubts.names = map[string]*watcher{}
	if s.filter, err = newFilter(opts.Where); err != nil {
		return nil, err
	}
	if opts.KeepRows {
		if s.spool, err = newSpool(); err != nil {
			return nil, err
		}
	}
	if err = fill(s, f); err == nil {
		err = cmp.Or(s.applyFilter(), s.doubts.asError(s))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if s.header != nil {
		s.mergeOrders()
	}
	s.withholdFaultyOrders()
	s.records = slices.DeleteFunc(s.records, func(r record) bool { return r.dropped })
	if s.header != nil {
		s.noteRefunds()
	}
	s.Withheld = append(s.Withheld, s.Problems...)
	for _, problems := range [][]Problem{s.Problems, s.Withheld} {
		slices.SortFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Row, b.Row) })
	}
	return s, nil
}

// Close removes the temporary file, if there is one.
func (s *Set) Close() { s.spool.close() }

// add takes one row's event, or what is wrong with it.
func (s *Set) add(row int, e *grants.Event, problem error) error {
	if s.Rows++; row > maxRows {
		return fmt.Errorf("%s: %w", s.Name, errManyRows)
	}
	o, isOrder := orderOf(e)
	if problem != nil {
		if s.Problems = append(s.Problems, Problem{row, problem.Error()}); len(s.Problems) > maxProblems {
			return fmt.Errorf("%s has over a million faulty rows, beginning with %s", s.Name, s.Describe(s.Problems[0]))
		}
		if isOrder {
			s.noteFaultyOrder(o, row)
		}
		return nil
	}
	typ, known := s.typeIDs[e.Type]
	if !known {
		if len(s.types) == maxTypes {
			return fmt.Errorf("%s names more than %d types of event; check what its type field holds", s.Name, maxTypes)
		}
		typ = uint16(len(s.types))
		s.typeIDs[e.Type], s.types = typ, append(s.types, e.Type)
	}
	r := record{boundary: s.hash(o), row: int32(row), typ: typ, inOrder: isOrder, lacksUID: e.UID == "" && e.NamesItems()}
	s.store(&r, e)
	s.records = append(s.records, r)
	return nil
}

func (s *Set) hash(o order) uint64 { return maphash.Comparable(s.seed, o) }

func (s *Set) noteFaultyOrder(o order, row int) { s.faultyOrders[o] = cmp.Or(s.faultyOrders[o], row) }

func (s *Set) store(r *record, e *grants.Event) {
	if len(e.Name) > maxNameBytes {
		e.Name = ""
	}
	s.line = e.AppendJSON(s.line[:0])
	last := len(s.blocks) - 1
	if last < 0 || len(s.blocks[last])+len(s.line) > blockBytes {
		s.blocks, last = append(s.blocks, make([]byte, 0, blockBytes)), last+1
	}
	r.block, r.start, r.size = uint32(last), uint32(len(s.blocks[last])), uint32(len(s.line))
	s.blocks[last] = append(s.blocks[last], s.line...)
}

func (s *Set) raw(r *record) RawEvent {
	return RawEvent{s.types[r.typ], s.blocks[r.block][r.start:][:r.size:r.size], int(r.row)}
}

// RawEvent is one sound event, as JSON.
type RawEvent struct {
	Type string
	// JSON is one line. Unless the event may be ambiguous, it has neither the type nor fields that events do not have.
	JSON []byte
	// Row is the first of those that the event came from.
	Row int
}

// Event decodes the JSON as a worker would.
func (e RawEvent) Event() grants.Event { return grants.Decode(e.Type, e.JSON) }

// Len is the number of events.
func (s *Set) Len() int { return len(s.records) }

// At returns the event at an index below [Set.Len].
func (s *Set) At(i int) RawEvent { return s.raw(&s.records[i]) }

// Recurs reports whether another event may have the same boundary as the one at an index.
func (s *Set) Recurs(i int) bool {
	if s.recurring == nil {
		hashes := make([]uint64, len(s.records))
		for i, r := range s.records {
			hashes[i] = r.boundary
		}
		slices.Sort(hashes)
		s.recurring = map[uint64]bool{}
		for i := 1; i < len(hashes); i++ {
			if hashes[i] == hashes[i-1] {
				s.recurring[hashes[i]] = true
			}
		}
	}
	return s.recurring[s.records[i].boundary]
}

// All yields the events in the file's order.
func (s *Set) All() iter.Seq[RawEvent] {
	return func(yield func(RawEvent) bool) {
		for i := range s.records {
			if !yield(s.raw(&s.records[i])) {
				return
			}
		}
	}
}

// Describe says where a problem is, and what.
func (s *Set) Describe(p Problem) string {
	return fmt.Sprintf("%s %s %d: %s", s.Name, s.Unit, p.Row, p.Text)
}
