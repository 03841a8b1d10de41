package checker

import (
	"time"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// requests checks that each spend, buy and rename happened once if the API said that
// it did, and never if the API declined it.
func (c *check) requests() {
	sent, names := map[string]bool{}, map[string]string{}
	for _, r := range c.script.Requests {
		sent[r.Key] = true
		got, want := c.Spends[r.Key], Spend{r.UID, r.Item}
		switch {
		case got.Quantity > want.Quantity:
			c.Doubled.add("request %s spent %d, not %d", r.Key, got.Quantity, want.Quantity)
		case got.Quantity == 0 && r.Answer == workload.Done:
			c.Lost.add("request %s was answered as done, and spent nothing", r.Key)
		case got.Quantity > 0 && r.Answer == workload.Declined:
			c.Wrong.add("request %s was declined, and spent %+v", r.Key, got)
		case got.Quantity > 0 && got != want:
			c.Wrong.add("request %s spent %+v, not %+v", r.Key, got, want)
		case r.Buys.ID != 0 && r.Answer == workload.Declined && r.Denial != "not_enough" && !c.bars(r.Denial, workload.Claim{UID: r.UID}, r.Buys, time.Time{}):
			c.Lost.add("request %s was declined as %s without cause", r.Key, r.Denial)
		}
		if r.Name != "" && got.Quantity > 0 {
			names[r.UID] = r.Name
		}
	}
	for key, spend := range c.Spends {
		if !sent[key] {
			c.Wrong.add("%+v was spent under the key %q, which no request had", spend, key)
		}
	}
	for uid, name := range names {
		if c.Names[uid] != name {
			c.Lost.add("user %s last paid for the name %q, and is called %q", uid, name, c.Names[uid])
		}
	}
}
