package store_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// raceFailure lets a script fail on a goroutine of its own.
type raceFailure struct{ assert.TestingT }

func (raceFailure) FailNow() {}

// In each case one replica has read, and is held before it writes a line that meets the
// condition, while another one commits. There is no Redis, so only Postgres can notice.
func TestAReplicaThatIsOvertakenDecidesAgain(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	replica := s.Replica()
	for name, c := range map[string]struct{ before, slow, heldAt, fast, after string }{
		"two orders of a new pass":        {"", "order A vip", `business_id = 'A'`, "order B vip", "has vip@60d"},
		"two orders of a running pass":    {"order Z vip", "order A vip", `business_id = 'A'`, "order B vip", "has vip@90d"},
		"an order of a pass and a refund": {"order Z vip", "order A vip", `business_id = 'A'`, "refund Z", "has vip@30d"},
		"a refund of a pass and a buy":    {"order Z vip gem:50", "refund Z #1 vip", `business_id = 'Z'`, "buy vip", "has vip@30d"},
		"a refund and a spend of the units that it takes instead": {
			"order A gem:10; spend gem:10; order B gem:10", "refund A => revoked gem:3 short gem:7", `business_id = 'A'`, "spend gem:7", "has nothing",
		},
		"two refunds that reach for the same units": {
			"order A gem:10; order B gem:10; spend gem:20; order C gem:15", "refund A => revoked gem:5 short gem:5", `business_id = 'A'`, "refund B", "has nothing",
		},
		"a reversal and a refund of the order that gets the units": {
			"order A gem:10; order B gem:10; spend gem:10; refund A", "reverse A", `business_id = 'A'`, "refund B => revoked short gem:10", "has nothing",
		},
		"a refund and a reversal that gives its order units": {
			"order A gem:10; order B gem:10; spend gem:10; refund A", "refund B => revoked gem:10", `business_id = 'B'`, "reverse A", "has nothing",
		},
		"a reversal and an order for the last units": {
			"order A relic:2; refund A", "reverse A => parked blocked", `business_id = 'A'`, "order B relic user=2", "has nothing",
		},
		"two orders of a bundle in one week": {"", "order A weekly => refused limit_reached", `business_id = 'A'`, "order B weekly", "has gem:80"},
		"two buys of the last units": {
			"order A gem:20; order B gem:20 user=2", "buy k relic:2 => sold_out", `business_id = 'g:k'`, "buy relic user=2", "has gem:20",
		},
		"a partial refund that parks just as its order commits": {
			"", "refund A #1 gem:3 => parked waiting; order X gem user=9", `uid = '9'`, "order A gem:10", "release => partly_revoked; has gem:7",
		},
		"a partial refund that parks just before its order commits": {
			"", "order A gem:10", `business_id = 'A'`, "refund A #1 gem:3 => parked waiting; release => nothing", "at 0d2s; release => partly_revoked; has gem:7",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := s.begin(t)
			p.play(c.before)
			slow := player{stage: s, t: raceFailure{t}, replica: replica, together: true}
			var playing sync.WaitGroup
			release := s.HoldLines(c.heldAt)
			defer s.Exec(`drop function held cascade`)
			func() {
				defer playing.Wait()
				defer release()
				playing.Go(func() { slow.play(c.slow) })
				s.AwaitBlocked(1)
				p.play(c.fast)
			}()
			p.play(c.after)
			assert.Empty(t, s.Audit())
		})
	}
}

// A reversal reads the pass only once it has read its order. By then the first read has
// brought a row of that pass, with another event's order, and that row has moved since.
func TestARowThatChangesBetweenTwoReadsIsReadAgain(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	p := s.begin(t)
	p.play("order A vip; order B vip; order C vip; refund A")
	// This stands for a refund of B that commits between the reads.
	s.Exec(`create table was as select * from grantworker.ledger where business_id in ('B', 'C')`)
	p.play("refund B")
	s.Exec(`create table became as select * from grantworker.ledger where business_id in ('B', 'C');
		delete from grantworker.ledger where business_id in ('B', 'C'); insert into grantworker.ledger table was`)
	commitRefund := s.Hold(`lock grantworker.passes;
		delete from grantworker.ledger where business_id in ('B', 'C'); insert into grantworker.ledger table became`)

	slow := player{stage: s, t: raceFailure{t}, replica: s.Replica(), together: true}
	var playing sync.WaitGroup
	playing.Go(func() { slow.play("refund C #1 gem => parked conflict; reverse A") })
	s.AwaitBlocked(1)
	commitRefund()
	playing.Wait()
	p.play("has vip@60d")
	assert.Empty(t, s.Audit())
}
