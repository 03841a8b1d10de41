package workload

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

const (
	// Regulars is how many users get a fifth of all events, and do the spending.
	Regulars = 64
	// longestStory is the most events that one story comes to, copies included.
	longestStory = 64
	// packEvery is the most stories for which a message stays open.
	packEvery = 500
)

// Lanes are the stream's lanes.
var Lanes = []string{"live", "bulk"}

// Message is one publish.
type Message struct {
	Subject string
	Body    []byte
	Events  int
}

func subject(lane, typ string) string { return "grants." + lane + "." + typ }

// User returns the id of the nth user. The regulars come first.
func User(n int) string { return strconv.Itoa(20001 + n) }

type event struct{ typ, line string }

// Generator tells stories, such as an order and its refund, and packs their
// events into messages. The seed decides everything but delivery times.
type Generator struct {
	Script
	rand  *rand.Rand
	users int
	now   time.Time

	story  int
	untold int // events that no story has yet
	left   int // events that Take has yet to return
	// later has the events that go out with a story to come.
	later map[int][]event
	open  map[string]*Message
	ready []Message
}

// New returns a generator of exactly that many events.
func New(seed uint64, events int) *Generator {
	return &Generator{
		Stocks: stocks(events), Boundaries: map[Key]*Boundary{}, Unrewarded: map[string]Likes{}, Garbage: map[string]string{},
		Gems: map[string]int{},
		rand: rand.New(rand.NewPCG(seed, 1)), users: Regulars + events/10,
		untold: events, left: events, later: map[int][]event{}, open: map[string]*Message{},
	}
}

// Left is how many events are still to be taken.
func (g *Generator) Left() int { return g.left }

// Take returns the next message. It must not be called once none is left.
func (g *Generator) Take(now time.Time) Message {
	for g.now = now; len(g.ready) == 0; g.story++ {
		if g.untold > 0 {
			g.tell()
		}
		for _, e := range g.later[g.story] {
			g.pack(e)
		}
		delete(g.later, g.story)
		if g.story%packEvery == 0 {
			for _, subject := range slices.Sorted(maps.Keys(g.open)) {
				g.close(subject)
			}
		}
	}
	m := g.ready[0]
	g.ready, g.left = g.ready[1:], g.left-m.Events
	return m
}

// send sends an event with this story or a later one, and one in ten twice.
func (g *Generator) send(after int, typ, line string) {
	e := event{typ, line}
	switch n := g.rand.IntN(100); {
	case g.untold < longestStory || n >= 10:
		g.queue(after, e)
	case n < 3 && after == 0:
		// On both lanes at once, so that two batches race for it.
		for _, lane := range Lanes {
			g.untold--
			g.alone(lane, e)
		}
	default:
		g.queue(after, e)
		g.queue(after+g.delay(), e)
	}
}

func (g *Generator) queue(after int, e event) {
	g.untold--
	g.later[g.story+after] = append(g.later[g.story+after], e)
}

// delay is a number of stories: as often a handful as thousands.
func (g *Generator) delay() int { return g.rand.IntN(1 << g.rand.IntN(14)) }

func (g *Generator) alone(lane string, e event) {
	g.ready = append(g.ready, Message{subject(lane, e.typ), []byte(e.line), 1})
}

// pack gives a fifth of the events a message of their own.
func (g *Generator) pack(e event) {
	lane := Lanes[g.rand.IntN(len(Lanes))]
	if g.rand.IntN(5) == 0 {
		g.alone(lane, e)
		return
	}
	subject := subject(lane, e.typ)
	m := g.open[subject]
	if m == nil {
		m = &Message{Subject: subject}
		g.open[subject] = m
	}
	m.Body, m.Events = append(append(m.Body, e.line...), '\n'), m.Events+1
	if g.rand.IntN(60) == 0 || m.Events == 1000 {
		g.close(subject)
	}
}

func (g *Generator) close(subject string) {
	g.ready = append(g.ready, *g.open[subject])
	delete(g.open, subject)
}
