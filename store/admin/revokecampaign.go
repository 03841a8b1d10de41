package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// closeCampaigns closes all the campaigns at once, so that none goes on granting while
// another is taken back.
func closeCampaigns(ctx context.Context, s *store.Store, all []Revocation) error {
	campaigns := slices.DeleteFunc(slices.Clone(all), func(r Revocation) bool { return r.Preview || !r.ClosesCampaign() })
	if len(campaigns) == 0 {
		return nil
	}
	return changeRules(ctx, s, func(t *pg.Tx) (changed bool, err error) {
		for _, r := range campaigns {
			t.Queue(`insert into grantworker.closed_campaigns (name) values ($1) on conflict do nothing`, r.Campaign)
			action.Queue(t, r.By, action.Record{Verb: "revoke", Campaign: r.Campaign, Summary: "closed the campaign " + r.Campaign + " and asked to revoke it"})
			changed = changed || !t.Rules.ClosedCampaigns[r.Campaign]
		}
		return changed, nil
	})
}

// campaign needs only one pass, since no receipt is granted once the campaign is closed.
func (r *revoker) campaign(ctx context.Context) error {
	// The business ids are <campaign>:<uid>, and ; follows : in the order of bytes.
	for after, end := r.Campaign+":", r.Campaign+";"; ; {
		refunds, last, err := r.nextRefunds(ctx, after, end)
		if err != nil {
			return err
		}
		if last == "" {
			return r.cancel(ctx, report.ParkedFilter{Type: grants.TypeCampaign, Campaign: r.Campaign, Reasons: selfReleasing})
		}
		verdicts, err := r.settle(ctx, refunds, nil)
		for _, v := range verdicts {
			err = cmp.Or(err, r.report.add(v))
		}
		if err != nil {
			return err
		}
		if after = last; r.Progress != nil {
			r.Progress(r.report)
		}
	}
}

// nextRefunds reads a chunk of receipts. last is empty if there were none.
func (r *revoker) nextRefunds(ctx context.Context, after, end string) (refunds []grants.Event, last string, err error) {
	err = r.store.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot}, func(t *pg.Tx) error {
		var (
			uid      string
			outcome  grants.Outcome
			refunded bool
		)
		t.QueueRows(`
			select business_id, uid, outcome, refunded_at is not null from grantworker.receipts
			where source = $1 and business_id > $2 and business_id < $3 order by business_id limit $4`,
			[]any{grants.SourceCampaign, after, end, chunkEvents}, []any{&last, &uid, &outcome, &refunded},
			func() error {
				switch {
				case refunded:
					r.report.Earlier++
				case outcome != grants.Granted:
					r.report.Refused++
				default:
					refunds = append(refunds, refundOf(grants.TypeCampaign, last, uid))
				}
				return nil
			})
		return nil
	})
	return refunds, last, err
}
