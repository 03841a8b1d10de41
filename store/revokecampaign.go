package store

import (
	"context"

	"github.com/grantworker/grantworker/grants"
)

// campaign closes first. No receipt is granted after that, so one pass finds them all.
func (r *revoker) campaign(ctx context.Context) error {
	if !r.Preview {
		if err := r.store.changeRules(ctx, r.close); err != nil {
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
			return r.cancel(ctx, ParkedFilter{Type: grants.TypeCampaign, Campaign: r.Campaign, Reasons: selfReleasing})
		}
		if err := r.refund(ctx, refunds); err != nil {
			return err
		}
		if after = last; r.Progress != nil {
			r.Progress(r.report)
		}
	}
}

func (r *revoker) close(_ context.Context, t *tx) (changed bool, err error) {
	t.queued.Queue(`insert into grantworker.closed_campaigns (name) values ($1) on conflict do nothing`, r.Campaign)
	t.queueActions(r.By, Action{Verb: "revoke", Campaign: r.Campaign, Summary: "closed the campaign " + r.Campaign + " and asked to revoke it"})
	return !t.rules.ClosedCampaigns[r.Campaign], t.needCatalog()
}

// nextRefunds reads a chunk of receipts. last is empty if there were none.
func (r *revoker) nextRefunds(ctx context.Context, after, end string) (refunds []grants.Event, last string, err error) {
	err = r.store.pipeline(ctx, txOptions{access: snapshot}, func(ctx context.Context, t *tx) error {
		var receipt grants.Receipt
		t.queueRows(`
			select business_id, uid, outcome, refunded_at is not null from grantworker.receipts
			where source = $1 and business_id > $2 and business_id < $3 order by business_id limit $4`,
			[]any{grants.SourceCampaign, after, end, chunkEvents}, []any{&last, &receipt.UID, &receipt.Outcome, &receipt.Refunded},
			func() error {
				if r.standing(receipt.Outcome, receipt.Refunded) {
					refunds = append(refunds, refundOf(grants.TypeCampaign, last, receipt.UID))
				}
				return nil
			})
		if err := t.flush(ctx); err != nil {
			return err
		}
		return t.needCatalog()
	})
	return refunds, last, err
}
