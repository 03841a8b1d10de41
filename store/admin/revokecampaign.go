package admin

import (
	"context"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/pg"
	"github.com/grantworker/grantworker/store/report"
)

// campaign closes first. No receipt is granted after that, so one pass finds them all.
func (r *revoker) campaign(ctx context.Context) error {
	if !r.Preview {
		if err := changeRules(ctx, r.store, r.close); err != nil {
			return err
		}
	}
	// The business ids are <campaign>:<uid>, and ; follows : in the order of bytes.
	for after, end := r.Campaign+":", r.Campaign+";"; ; {
		refunds, last, err := r.nextRefunds(ctx, after, end)
		if err != nil {
			return err
		}
		if last == "" {
			return r.cancel(ctx, report.ParkedFilter{Type: grants.TypeCampaign, Campaign: r.Campaign, Reasons: selfReleasing})
		}
		if err := r.refund(ctx, refunds, nil); err != nil {
			return err
		}
		if after = last; r.Progress != nil {
			r.Progress(r.report)
		}
	}
}

func (r *revoker) close(t *pg.Tx) (changed bool, err error) {
	t.Queue(`insert into grantworker.closed_campaigns (name) values ($1) on conflict do nothing`, r.Campaign)
	action.Queue(t, r.By, action.Record{Verb: "revoke", Campaign: r.Campaign, Summary: "closed the campaign " + r.Campaign + " and asked to revoke it"})
	return !t.Rules.ClosedCampaigns[r.Campaign], nil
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
				if r.standing(outcome, refunded) {
					refunds = append(refunds, refundOf(grants.TypeCampaign, last, uid))
				}
				return nil
			})
		return nil
	})
	return refunds, last, err
}
