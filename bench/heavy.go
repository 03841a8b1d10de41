package main

import (
	"fmt"
	"strings"
)

const (
	heavyLines     = 100 // the most that an order may have
	firstHeavyItem = 1000
	chest          = 999
	// heavyShare is the part of the usual backlog that each lane gets.
	heavyShare = 50
)

// chests are small events that each write many rows: orders of a bundle of a hundred items.
func chests(r *rig, n int) *workload {
	var items, contents strings.Builder
	for item := firstHeavyItem; item < firstHeavyItem+heavyLines; item++ {
		fmt.Fprintf(&items, "  - {id: %d, name: Part %[1]d, kind: consumable}\n", item)
		fmt.Fprintf(&contents, "{item_id: %d},", item)
	}
	fmt.Fprintf(&items, "  - {id: %d, name: Chest, kind: bundle, contains: [%s]}\n", chest, contents.String())
	r.catalog = strings.Replace(catalog, "rewards:", items.String()+"rewards:", 1)
	return heavyOrders(n/heavyShare, "C", fmt.Sprint(`"item_id":`, chest))
}

// longOrders are large events, which each list the hundred items of a chest.
func longOrders(_ *rig, n int) *workload {
	lines := make([]string, heavyLines)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"item_id":%d,"quantity":1}`, firstHeavyItem+i)
	}
	return heavyOrders(n/heavyShare, "L", `"items":[`+strings.Join(lines, ",")+`]`).inBulk(100)
}

func heavyOrders(n int, prefix, asked string) *workload {
	w := newWorkload("purchase")
	for i := range n {
		order, uid := prefix+orderID(i), firstUID+i%users
		for item := firstHeavyItem; item < firstHeavyItem+heavyLines; item++ {
			w.expect(item, 3, order, uid, 1)
		}
		w.events = append(w.events, fmt.Appendf(nil, `{"order_id":%q,"uid":%d,%s}`, order, uid, asked))
	}
	return w
}
