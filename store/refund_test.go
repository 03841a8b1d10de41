package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
)

func TestRefunds(t *testing.T) {
	playAll(t, map[string]string{
		"reaches the balance": `
			order A gem:1000; order B gem:5000; spend gem:1000; refund A => revoked gem:1000; has gem:4000`,
		"takes its own units first, and never goes below zero": `
			order A gem:100; order B gem:30; order C gem:50 user=2; spend gem:60
			refund A => revoked gem:70 short gem:30; refund B => revoked short gem:30; has nothing; has gem:50 user=2`,
		"takes from an order of its own batch, but collects no earlier shortfall": `
			order A gem:100; spend gem:100; refund A #1 gem:40 => partly_revoked short gem:40
			order B gem:500; refund A #2 => revoked gem:60; refund A #3; has gem:440`,
		"of a gift takes only the gift's units": `
			gift spring gem:100; spend gem:60; order A gem:500
			revoke spring:1 source=campaign => revoked gem:40 short gem:60; has gem:500
			reinstate spring:1 source=campaign => reinstated gem:40; refund spring:1 source=campaign => parked malformed`,
		"covers items as the order named them": `
			order A pack:2 gem:7; refund A #1 potion => parked conflict; refund A #2 sku.gems:5 => partly_revoked gem:5
			refund A #3 sku.none => parked unknown_item; refund A #4 pack => partly_revoked gem:500 potion:1; has gem:502 potion:1`,
		"covers bundles as they were": `
			order A pack:3; edit quantity: 500 | quantity: 9
			refund A #1 pack => partly_revoked gem:500 potion:1; refund A #2 pack; reverse A #1 => reinstated gem:500 potion:1; has gem:1000 potion:2`,
		"needs an id unless it lists the whole order": `
			order A gem:10 potion; refund A gem:10 => parked malformed; refund A potion gem:10 => revoked gem:10 potion:1; refund A => duplicate`,
		"happens once for each id": `
			order A gem:10; refund A #1 gem:3; refund A #1 gem:3 => duplicate; refund A #1 gem:4 => parked conflict; refund A #1 => parked conflict
			refund A #2 gem:3; refund A #3 gem:1 user=2 => parked conflict; has gem:4`,
		"stands for at most what was ordered": `
			order A gem:10 potion; order B gem:50; refund A #1 gem:7; refund A #2 gem:7 => partly_revoked gem:3; refund A #3 potion:2 => revoked potion:1
			reverse A #1 => reinstated gem:3; has gem:53`,
		"waits for its order if it is partial": `
			refund A #1 gem:3 => parked waiting; refund A #1 gem:3 => duplicate; release => nothing
			order A gem:10; release => partly_revoked; has gem:7`,
		"frees stock, a cap and a badge": `
			order A relic:2 sword medal; refund A #1 relic sword medal; order B relic sword medal; order C relic => refused sold_out`,
		"frees no more than it got": `
			order A relic:2; spend relic; refund A; order B relic:2 => refused sold_out; order C relic`,
	})
}

func TestReversals(t *testing.T) {
	playAll(t, map[string]string{
		"undoes its refund, once": `
			order A gem:10; refund A #1 gem:3; refund A #2 gem:4; reverse A #1 => reinstated gem:3
			reverse A #1 => duplicate; refund A #1 gem:3 => duplicate; reverse A => parked waiting; has gem:6`,
		"returns what was taken, less what still stands": `
			order A gem:100; spend gem:30; refund A #1 gem:20; refund A => revoked gem:50 short gem:30; reverse A => reinstated gem:50; has gem:50
			refund A #2; refund A #3; reverse A #2; has nothing`,
		"decides a refunded order again": `
			refund A #1; order A gem:10 until=5d => refused refunded; refund A #2 gem:3; reverse A #1 => granted gem:7; has gem:7@5d
			refund B; reverse B; order B potion => granted potion:1
			refund C; order C token => refused refunded; at 10d; reverse C => refused expired`,
		"leaves other refusals alone": `
			order A relic:2; order B relic => refused sold_out; refund A; refund B; reverse B => reinstated; has nothing`,
		"does not deliver early": `
			order A gem deliver=2d => parked scheduled; refund A; release => refused refunded
			reverse A => parked scheduled; at 2d; release => granted; has gem:1`,
		"waits for its refund": `
			reverse A #1 => parked waiting; refund A #1 gem:3 => parked waiting; release => nothing
			order A gem:10; release => partly_revoked, reinstated; has gem:10`,
		"is blocked by stock or a cap": `
			order A relic:2; refund A; order B relic user=2; reverse A => parked blocked; says of which 1 remain
			order C sword; refund C; order D sword; reverse C => parked blocked
			refund E; order E sword => refused refunded; reverse E => parked blocked; has sword:1`,
		"that is blocked waits for a person, whatever is replayed": `
			order A sword gem; refund A; order B sword; reverse A => parked blocked; refund B; reverse A => duplicate
			release => nothing; reverse A => duplicate; has nothing; retry => reinstated; has gem:1 sword:1`,
		"needs no room for units that only cover a shortfall": `
			order A relic sword gem; spend relic; order B relic; refund A; refund B => revoked short relic:1; order C relic user=2
			reverse A => reinstated gem:1 sword:1; order D relic user=2 => refused sold_out; reverse B => parked blocked; has gem:1 sword:1`,
		"nor under a cap, but it does for those that stay": `
			edit max_per_user: 1, price | max_per_user: 4, price
			order A sword:2; spend sword:2; order B sword:2; refund A; refund B #1 sword; order C sword; order D sword
			reverse A => parked blocked; refund D; retry => reinstated; has sword:2; order E sword => refused limit_reached`,
		"needs room in its own period, whichever period it covers": `
			order A daily; spend daily; at 1d; order B daily; refund A; refund B; order C daily sent=0d; reverse A => parked blocked`,
		"obeys a pause": `
			order A gem; pause gem; refund A; reverse A => parked paused; resume gem; release => reinstated; has gem:1`,
		"also of its bundle": `
			order A pack; pause pack; refund A; reverse A => parked paused; resume pack; release => reinstated; has gem:500 potion:1`,
		"grants nothing of a retired source": `
			edit timezone: Europe/Berlin | sources: [{name: quest, number: 100, allowed_items: [1], retired: false}]
			refund A source=quest; quest A gem => refused refunded; quest B gem:2; refund B source=quest; edit retired: false | retired: true
			reverse A source=quest => parked unknown_type; reinstate A source=quest => parked unknown_type; reverse B source=quest => reinstated gem:2
			edit retired: true | retired: false; release => granted; has gem:3`,
		"returns units to their rows, with their ends": `
			order A gem:100; spend gem:100; order B gem:30 until=9d; order C gem:30 until=3d; order D gem:90
			refund A; has gem:50; at 3d; reverse A => reinstated gem:70; has gem:30@9d gem:90`,
		"first covers the shortfall of the order that gets the units": `
			order A gem:100; order B gem:100; spend gem:100; refund A; refund B => revoked short gem:100; reverse A => reinstated gem:0; has nothing
			reverse B => reinstated gem:100; has gem:100`,
		"passes units on through refunded orders": `
			order A gem:10; order B gem:10; order C gem:10; order D gem:10; spend gem:10
			refund A; refund B; refund C; has nothing; reverse A => reinstated gem:10; has gem:10; refund D => revoked gem:10`,
		"passes units on through an ended order, whatever the stock": `
			edit stock: 2, price | stock: 3, price
			order A relic; spend relic; order B relic until=1d; order C relic; refund A; refund B; order D relic user=2
			at 2d; reverse A => reinstated relic:1; has relic:1; order E relic => refused sold_out`,
		"names a refund from before the upgrade": `
			order A gem:10; order B potion; refund A; refund B; legacy
			refund A #1 => duplicate; reverse A #2 => parked waiting; reverse A #1 => reinstated gem:10; refund A => duplicate; refund A #1 => duplicate
			reverse B #7 => reinstated potion:1; refund B #7 => duplicate; refund B => duplicate; has gem:10 potion:1`,
	})
}

func TestOperators(t *testing.T) {
	playAll(t, map[string]string{
		"no reversal reaches a revocation": `
			order A gem:10; refund A; revoke A; revoke A => duplicate; reverse A; has nothing
			reinstate A => reinstated gem:10; reinstate A => duplicate; revoke A => revoked gem:10`,
		"a refund without an id after reinstate": `
			order A gem:10; refund A #1 gem:2; refund A; at 1d; reinstate A => reinstated gem:10
			refund A sent=0d => duplicate; refund A #1 gem:2 => duplicate; refund A sent=2d => parked conflict; refund A #2 => revoked gem:10`,
		"a later refund is not taken for one from before the upgrade that was reinstated": `
			order A gem:10; refund A; legacy; at 1d; reinstate A; at 2d; refund A => parked conflict; says grantworker revoke
			refund A #2 => parked conflict; refund A #1 sent=0d => duplicate; refund A #3 => revoked gem:10`,
		"reinstate decides a refused order again, and refunds then reach it": `
			order A relic:3 => refused sold_out; reinstate A => parked blocked; edit stock: 2, price | stock: 3, price
			order A relic:3 => duplicate; reinstate A => granted relic:3; refund A => revoked relic:3; release => nothing`,
		"give happens once for a ticket and user, within limits": `
			give T sword; give T sword => duplicate; give T sword user=2; give T gem => parked conflict; take T sword => parked conflict
			give U sword => parked blocked; give U relic:3 => parked blocked; give U gem:5 until=1d; has gem:5@1d sword:1`,
		"take never goes below zero, and frees a cap": `
			take T gem => parked blocked; order A gem:10 sword; order B gem:5; take T gem:99 => revoked gem:15 short gem:84; take T gem:99 => duplicate
			take U sword; order C sword gem:7; refund A => revoked gem:10 sword:1; reverse A; has gem:7 sword:1`,
	})
}

func TestResults(t *testing.T) {
	playAll(t, map[string]string{
		"keep the ids that they had": `
			order A gem; refund A #1; refund B; order B gem => refused refunded
			results => 3_A_granted@1 3_B_revoked@1 3_A_revoked@2 3_B_refused@2`,
		"add the revision to further ones": `
			order A gem:2; refund A #1 gem; refund A; reverse A; revoke A; revoke A => duplicate
			results => 3_A_granted@1 3_A_partly_revoked_2@2 3_A_revoked_3@3 3_A_reinstated_4@4 3_A_revoked_5@5`,
		"tell of a refusal that is decided again": `
			refund A; order A gem => refused refunded; reverse A; give T sword:2 => parked blocked
			results => 3_A_revoked@1 3_A_refused@2 3_A_granted_3@3`,
	})
}

func TestAPreviewReadsBalancesWithoutLocking(t *testing.T) {
	t.Parallel()
	p := newStage(t).begin(t)
	p.play("order A gem:10; order B gem:4; spend gem:10")
	verdicts, err := p.NewPreview(2).Decide(t.Context(), []grants.Event{p.event(parseStep("refund A")), p.event(parseStep("order C vip"))})
	require.NoError(t, err)
	require.Equal(t, []int64{6}, verdicts[0].Spent)
	require.Equal(t, grants.Granted, verdicts[1].Outcome)
	p.play("has gem:4")
}
