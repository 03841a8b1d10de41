package store_test

import "testing"

func TestExpiry(t *testing.T) {
	playAll(t, map[string]string{
		"lasts runs from settling, and no replay extends it": `
			at 1d; order A boost sent=0d; at 3d; order A boost => duplicate; order B boost
			at 7d23h59m59s; has boost:1@8d boost:1@10d; at 8d; has boost:1@10d; spend boost:2 => not_enough; spend boost`,
		"valid_until ends all of an item, and may be moved": `
			order A token:5; has token:5@10d; edit 04-04 | 04-06; at 11d; spend token; at 12d; has nothing; spend token => not_enough
			order B token gem => refused expired; says token ended at 2086-04-05T23:00:00Z`,
		"the earliest end holds, for consumables only": `
			order A gem boost token vip medal until=8d; order A gem boost token vip medal until=9d => duplicate
			has gem:1@8d medal:1 boost:1@7d token:1@8d vip@30d; at 8d; order B gem until=8d => refused expired`,
		"a spend takes what ends soonest, and then the oldest": `
			order Z gem:10; at 1d; order A gem:10; gift late gem:10 until=5d; gift soon gem:10 until=4d
			spend gem:15; has gem:5@5d gem:20; spend gem:10; refund A => revoked gem:10; refund Z => revoked gem:5 short gem:5`,
		"expired units count as taken back, and never return": `
			order A boost:10; spend boost:3; at 7d; order B boost:10; refund A => revoked boost:10; has boost:7@14d
			reverse A => reinstated boost:3; has boost:10@14d; refund B; at 14d; reverse B; has nothing`,
		"a refund does not count ended units of other orders": `
			order A gem:10; spend gem:10; order B gem:10 until=1d; at 1d; refund A => revoked short gem:10`,
		"what has expired still counts against a limit": `
			order A sword until=1d; at 2d; order B sword => refused limit_reached`,
	})
}

func TestPasses(t *testing.T) {
	playAll(t, map[string]string{
		"add up, from the end or from now": `
			order A vip; order B vip:2; order A vip => duplicate; has vip@90d; spend vip => not_spendable
			at 80d; give T vip; has vip@120d; at 120d; has nothing; at 130d; order C vip; has vip@160d`,
		"lose only the refunded order's time to come": `
			order A vip; order B vip; order C vip; at 40d; refund A; has vip@90d; refund B; has vip@70d; refund C; has nothing`,
		"get back just what was removed": `
			order A vip; order B vip; at 10d; refund A; has vip@40d; at 20d; reverse A; has vip@60d
			refund B; at 100d; reverse B; has vip@120d`,
		"shrink and grow in the middle": `
			order A vip:3; order B vip; refund A #1 vip; refund A #2 vip; order C vip; has vip@90d
			reverse A #1; has vip@120d; at 70d; refund B; has vip@100d`,
		"keep what a unit was worth": `
			order A vip:2; edit lasts: 30d | lasts: 1d; order B vip; refund A #1 vip; has vip@31d`,
		"are not held up by an order with no time left": `
			order A vip:2; order B vip; at 50d; refund A #1 vip; refund A #2 vip; refund A #3; reverse A #3; has vip@80d
			order C vip:2; refund B; at 100d; order D vip; refund C; refund C #1 vip; reverse C; has vip@130d; refund D; has nothing`,
		"are taken from the end": `
			order A vip; order B vip; at 10d; take T vip; has vip@30d; refund B; has vip@30d`,
		"end within a hundred years": `
			order A vip:1000; order B vip:1000 => refused limit_reached; order C vip:1000000 user=2 => refused limit_reached; says 100 years`,
		"also after a reversal": `
			order A vip:1000 gem; refund A; order B vip:1000; reverse A => parked blocked; says 100 years
			refund B #1 vip:783; retry => parked; refund B #2 vip; retry => reinstated; has gem:1 vip@36480d`,
	})
}

func TestLimits(t *testing.T) {
	playAll(t, map[string]string{
		"a refusal names the item and the limit": `
			order A sword; order B gem sword => refused limit_reached; says sword is limited to 1 for each user, ever, and this user has had 1`,
		"a day has 23 hours when the clocks go forward": `
			at 5d23h59m59s; order A daily; at 6d; order B daily; at 6d22h59m59s; order C daily => refused limit_reached
			says the day that ends at 2086-04-01T00:00:00+02:00; at 6d23h; order D daily`,
		"weeks begin on Monday, and months on the first": `
			order A weekly monthly; at 6d22h59m59s; order B weekly => refused limit_reached; order C monthly => refused limit_reached
			at 6d23h; order D weekly monthly; at 14d; order E weekly; order F monthly => refused limit_reached`,
		"a backlog moves no order": `
			at 3d; order A daily sent=0d; order B daily sent=1d; order C daily sent=1d1h => refused limit_reached; give T daily; has daily:3`,
		"nor does a pause": `
			pause daily; order A daily => parked paused; at 1d; order B daily => parked paused; order C daily => parked paused
			at 2d; order A daily => duplicate; resume daily; release => granted, granted, refused limit_reached; order D daily`,
		"deliver_at chooses the period": `
			order A daily; order B daily deliver=1d => parked scheduled; at 2d; release => granted
			order C daily; order D daily sent=1d => refused limit_reached`,
		"a refund frees its order's period, and a reversal needs it": `
			order A daily; at 1d; order B daily; refund A; order C daily => refused limit_reached; reverse A
			refund D; order D daily sent=0d => refused refunded; at 2d; reverse D => parked blocked`,
		"a bundle has a cap and a stock": `
			order A starter crate; order B starter => refused limit_reached; order C crate:2 user=2 => refused sold_out; order D starter crate user=2`,
		"a refund frees a bundle only if it got everything back": `
			order A crate:2; spend potion; refund A #1 crate; order B crate user=2; refund A #2 crate => revoked potion:1 short potion:1
			order C crate => refused sold_out; reverse A #2; reverse A #1 => parked blocked`,
		"which it has not if a pass was used": `
			order A starter; refund A; order B starter; at 1d; refund B; order C starter => refused limit_reached; reverse B; has gem:20 vip@30d`,
		"an optional entry is left out for a limit, retirement or expiry": `
			order A kit:2 => granted sword:1 token:2 potion:2 without sword:1; says sword is limited to 1 for each user, ever, and this user has had 1
			edit name: sword, | name: sword, retired: true,
			at 10d; order B kit user=2 => granted potion:1 without sword:1 token:1; says sword is retired`,
		"what is left out counts what the order was given": `
			edit {item_id: 3, optional | {item_id: 4, optional
			order A kit:3 => granted relic:2 token:3 potion:3 without relic:1; says of which 0 remain`,
		"a refund takes an optional entry last": `
			order A kit:2; refund A #1 kit => partly_revoked token:1 potion:1; refund A #2 kit => revoked sword:1 token:1 potion:1`,
	})
}

func TestBuying(t *testing.T) {
	playAll(t, map[string]string{
		"happens once for its key, with a result": `
			order A gem:700; buy k sword => done sword:1 for gem:300; buy k sword => done sword:1 for gem:300 again; buy k relic => key_reused
			buy l sword => limit_reached; buy l sword => limit_reached again; says has had 1; has gem:400 sword:1; results => 3_A_granted@1 5_g:k_granted@1`,
		"takes all of the price or none": `
			at 1d; order A gem:100 token:4; buy cloak => not_enough; has gem:100 token:4@10d; order B token; buy cloak; has cloak:1`,
		"needs a price and a sale, which orders do not": `
			order A gem:999 token:99 cloak; buy medal => not_for_sale; buy cloak => not_for_sale; at 2d23h59m59s; buy cloak; at 3d; buy cloak => not_for_sale
			edit name: sword, | name: sword, retired: true,; buy sword => not_for_sale`,
		"checks the price that the caller saw": `
			order A gem:20; buy relic:2 gem:9 => price_changed; buy relic:2 gem:10 => done relic:2 for gem:20`,
		"obeys stock, periods and pauses": `
			order A gem:100; buy crate:3 => sold_out; buy daily; buy daily => limit_reached; at 1d; buy daily
			pause potion; buy crate => paused; pause exchange; buy relic => paused; has gem:98 daily:2`,
		"extends a pass, and leaves optional entries out": `
			order A gem:101 vip sword; buy vip:2; buy kit => done token:1 potion:1 for gem:1; says sword is limited; has sword:1 token:1@10d vip@90d potion:1`,
		"is undone only by an operator, for good": `
			order A gem:100 until=5d; order B gem:200; buy k sword; refund g:k source=exchange => parked malformed
			revoke g:k source=exchange => revoked sword:1 repaid gem:300; revoke g:k source=exchange => duplicate
			reinstate g:k source=exchange => parked blocked; buy k sword => done sword:1 for gem:300 again; has gem:100@5d gem:200`,
		"is repaid at the price that was paid, for whole units": `
			order A gem:60; buy k crate:2; spend potion; edit quantity: 30} | quantity: 99}
			revoke g:k source=exchange => revoked potion:3 short potion:1 repaid gem:30`,
		"which include those that an optional entry was left out of": `
			order A gem:3; buy k kit:3; spend sword; edit {item_id: 10}, {item_id: 3, | {item_id: 10, quantity: 2}, {item_id: 3,
			revoke g:k source=exchange => revoked token:3 potion:3 short sword:1 repaid gem:2`,
		"is not repaid for a pass that was used, or in ended units": `
			order A gem:100; buy k vip:2; order B gem:10 until=1d; buy l relic; at 1d
			revoke g:k source=exchange => revoked vip:2 repaid gem:50; revoke g:l source=exchange; has gem:50`,
		"is not repaid to a user who has had the money back": `
			order A gem:300; buy k sword; refund A => revoked short gem:300; revoke g:k source=exchange => revoked sword:1; has nothing; reverse A; has gem:300`,
		"keeps what comes back of the units that were not repaid": `
			order A gem:10; buy k relic; buy l potion; revoke g:k source=exchange => revoked short relic:1; revoke g:l source=exchange; has relic:1`,
		"but passes on what comes back of those that were": `
			edit stock: 2, price | stock: 3, price
			order A gem:20; buy k relic:2; buy l potion; buy m potion; order B relic
			revoke g:k source=exchange => revoked relic:1 short relic:1 repaid gem:10; refund B => revoked short relic:1
			revoke g:l source=exchange; has gem:10 potion:1; revoke g:m source=exchange; has gem:10 relic:1`,
	})
}
