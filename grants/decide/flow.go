package decide

import (
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
)

// Flow is what happens to the backpack rows of one source and item at one time.
type Flow struct {
	FlowKey
	Granted, TakenBack, Spent, Expired int64
}

// FlowKey says when a flow happens, and to which rows.
type FlowKey struct {
	At     time.Time
	Source int32
	ItemID int64
}

// rowState is what the figures have counted of a backpack row.
type rowState struct {
	quantity, remaining, revoked, expired int64
	endsAt                                time.Time
}

func (l *Line) state() rowState {
	return rowState{l.Quantity, l.Remaining, l.Revoked, l.Expired, l.EndsAt.UTC()}
}

func (s rowState) spent() int64 { return s.quantity - s.remaining - s.revoked - s.expired }

// ends divides the units that were left unused into those that are gone, and those that go at the row's own end.
func (s rowState) ends(now time.Time) (gone, going int64) {
	switch {
	case s.endsAt.IsZero():
		return s.expired, 0
	case s.endsAt.After(now):
		return s.expired, s.remaining
	}
	return s.expired + s.remaining, 0
}

// Flows compares the plan's rows with how they were read. No flow is dated before now, so a
// past day's figures never change. Expiry is dated ahead, so that it needs no write when it
// comes. An item's valid_until may still move, and is left to the reports.
func (p *Plan) Flows(now time.Time) (flows []Flow) {
	// These keys are plain numbers, which hash several times faster than a time.
	places := map[[3]int64]int{}
	at := func(key FlowKey) *Flow {
		numbers := [...]int64{key.At.UnixMicro(), int64(key.Source), key.ItemID}
		place, known := places[numbers]
		if !known {
			place, places[numbers], flows = len(flows), len(flows), append(flows, Flow{FlowKey: key})
		}
		return &flows[place]
	}
	for _, row := range p.Rows {
		was, is := row.stored, row.state()
		wasGone, wasGoing := was.ends(now)
		gone, going := is.ends(now)
		f := at(FlowKey{now, row.Source, row.ItemID})
		f.Granted += is.quantity - was.quantity
		f.TakenBack += is.revoked - was.revoked
		f.Spent += is.spent() - was.spent()
		f.Expired += gone - wasGone
		if wasGoing > 0 {
			at(FlowKey{was.endsAt, row.Source, row.ItemID}).Expired -= wasGoing
		}
		if going > 0 {
			at(FlowKey{is.endsAt, row.Source, row.ItemID}).Expired += going
		}
	}
	return flows
}

// CampaignOutcome is where an entry counts among its campaign's recipients: as granted,
// refused or revoked. It is empty if the entry is no recipient's.
func (e *Entry) CampaignOutcome() grants.Outcome {
	switch {
	case e.Source != grants.SourceCampaign, e.AwaitsOrder(), !strings.Contains(e.BusinessID, ":"):
		return ""
	case e.Outcome() == grants.PartlyRevoked:
		return grants.Granted
	}
	return e.Outcome()
}

// Recipients returns how the plan changes each campaign's counts.
func (p *Plan) Recipients() map[string]map[grants.Outcome]int64 {
	changes := map[string]map[grants.Outcome]int64{}
	for _, e := range p.Entries {
		if outcome := e.CampaignOutcome(); outcome != e.CountedAs {
			name, _ := e.campaign()
			if changes[name] == nil {
				changes[name] = map[grants.Outcome]int64{}
			}
			changes[name][e.CountedAs]--
			changes[name][outcome]++
		}
	}
	return changes
}
