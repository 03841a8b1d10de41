package main

import (
	"context"
	"fmt"
)

// wholeRefunds refund the orders of the standard work, with as many duplicates as that has.
func wholeRefunds(r *rig, n int) *workload {
	w, orders, random := newWorkload("refund"), newWorkload("purchase").inBulk(1000), r.random()
	w.rows, w.holds = orders.rows, `remaining = 0 and revoked_quantity = quantity`
	w.prepare = func(ctx context.Context) error { return r.deliver(ctx, orders) }
	return w.fill(random, n, func(i int) []byte {
		orders.events = append(orders.events, orders.purchase(orderID(i), firstUID+random.IntN(users), []int{card, gem}[random.IntN(2)], 1+random.IntN(5)))
		return fmt.Appendf(nil, `{"type":"refund","order_id":%q}`, orderID(i))
	})
}

// fromFile is some work as the publisher sends it.
func fromFile(work recipe) recipe {
	return func(r *rig, n int) *workload { return work(r, n).inBulk(100) }
}

// partialRefunds each ask for two gems of an order of five.
func partialRefunds(r *rig, n int) *workload {
	w, orders, random := newWorkload("refund"), newWorkload("purchase").inBulk(1000), r.random()
	w.rows, w.holds = orders.rows, `remaining = 3 and revoked_quantity = 2`
	w.prepare = func(ctx context.Context) error { return r.deliver(ctx, orders) }
	return w.fill(random, n, func(i int) []byte {
		orders.events = append(orders.events, orders.purchase(orderID(i), firstUID+random.IntN(users), gem, 5))
		return refundOfGems(orderID(i), 2)
	})
}

func refundOfGems(order string, gems int) []byte {
	return fmt.Appendf(nil, `{"type":"refund","order_id":%q,"refund_id":"R1","items":[{"item_id":%d,"quantity":%d}]}`, order, gem, gems)
}

// spentRefunds each ask for four gems of an order of five, of which two are spent. So
// each takes three from its own order, and one from its user's other order.
func spentRefunds(r *rig, n int) *workload {
	w, orders := newWorkload("refund"), newWorkload("purchase").inBulk(1000)
	w.rows, w.holds = orders.rows, `(remaining, revoked_quantity) = (case when business_id like 'A%' then 0 else 4 end, case when business_id like 'A%' then 4 else 0 end)`
	buyers := 0
	w.prepare = func(ctx context.Context) error {
		if err := r.deliver(ctx, orders); err != nil {
			return err
		}
		return load{spendConnections, func(n int) request {
			return request{"POST", fmt.Sprintf("/v1/users/%d/items/%d/use", firstUID+n%buyers, gem), `{"quantity":2}`, `"remaining":8}`}
		}}.send(ctx, r, buyers)
	}
	return w.fill(r.random(), n, func(i int) []byte {
		uid := firstUID + buyers
		buyers++
		orders.events = append(orders.events, orders.purchase(orderID(i), uid, gem, 5), orders.purchase("B"+orderID(i), uid, gem, 5))
		return refundOfGems(orderID(i), 4)
	})
}
