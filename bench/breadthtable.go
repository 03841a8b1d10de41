package main

import "strings"

// An operation is one row of the breadth table.
type operation struct {
	name  string
	calls int
	// grows marks work whose very job is larger on the large database, and which may scan.
	grows bool
	run   step
}

func often(name string, run step) operation  { return operation{name: name, calls: 9, run: run} }
func thrice(name string, run step) operation { return operation{name: name, calls: 3, run: run} }
func whole(name string, run step) operation {
	return operation{name: name, calls: 1, grows: true, run: run}
}

// The threshold is so high that the viral message's likes are all still counted.
const breadthCatalog = `
items:
  - {id: 1, name: Rename card, kind: consumable}
  - {id: 2, name: Crowd favourite, kind: badge}
  - {id: 3, name: First hundred, kind: badge, stock: 100}
  - {id: 10, name: Gem, kind: consumable}
  - {id: 11, name: Festival lantern, kind: consumable, stock: 1000}
  - {id: 12, name: Shard, kind: consumable}
  - {id: 20, name: Club, kind: pass, lasts: 30d}
  - {id: 21, name: Boost, kind: consumable, lasts: 7d, max_per_user: 100, per: week, price: [{item_id: 10}]}
  - {id: 100, name: Starter pack, kind: bundle, contains: [{item_id: 1}, {item_id: 10, quantity: 500}]}
  - {id: 101, name: Unsold pack, kind: bundle, contains: [{item_id: 1}]}
rewards:
  registration: {items: [{item_id: 1}, {item_id: 3}]}
  like: {more_than: 2000000, items: [{item_id: 2}]}
sources: [{name: checkin, number: 100, allowed_items: [10]}]
rename_card: 1
`

// changeCatalog applies the catalog with pairs of replacements.
func changeCatalog(pairs ...string) step {
	return file(strings.NewReplacer(pairs...).Replace(breadthCatalog), shell("grantworker catalog apply {file}", "ersion"))
}

func buy(uid, item string) step {
	return event("purchase", `{"order_id":"{new}","uid":"`+uid+`","item_id":`+item+`}`, "purchase/{new}", `"granted"`)
}

func adjust(command, outcome string) step {
	return then(shell("grantworker "+command+" --uid {uid} --item 10 --id T{n} --reason test --yes", ""), get("/v1/receipts/adjustment/T{n}:{uid}", outcome))
}

func orders(command, want string) step {
	return file("order_id,uid,item_id,quantity\n{order},{uid},10,1000\n", shell("publisher "+command, want))
}

var (
	usualCatalog  = changeCatalog()
	limitGems     = changeCatalog("Gem,", "Gem, stock: 1000000000000, max_per_user: 1000000000,")
	signIn        = ask("POST /console/sign-in", "token={token}", "Overview")
	register      = event("registration", `{"uid":"{new}","name":"player{n}"}`, "registration/{new}", `"granted"`)
	partialRefund = event("refund", `{"order_id":"{order}","refund_id":"R{n}","item_id":10,"quantity":3}`, "purchase/{order}", `"partly_revoked"`)
	buyBoost      = ask("POST /v1/users/{uid}/items/21/buy", `{"quantity":1}`, `"paid"`)
	pause         = shell("grantworker pause --item 10", "item 10")
	resume        = shell("grantworker resume --item 10", "item 10")
)

var operations = []operation{
	often("purchase", buy("{uid}", "10")),
	often("purchase, whale", buy("whale", "10")),
	often("purchase, with a stock", buy("{uid}", "11")),
	often("purchase, duplicate", event("purchase", `{"order_id":"{order}","uid":{uid},"item_id":10,"quantity":1000}`, "purchase/{order}", `"granted"`)),
	often("bundle", buy("{uid}", "100")),
	often("registration", register),
	often("like, viral message", event("like", `{"message_id":"viral","author_uid":"whale","liker_uid":"{new}"}`, "like/viral", `"counted"`)),
	often("like_count, rewarded", event("like", `{"message_id":"{new}","author_uid":{uid},"like_count":2000001}`, "like/{new}", `"granted"`)),
	often("refund", event("refund", `{"order_id":"{order}"}`, "purchase/{order}", `"revoked"`)),
	often("refund, partial", partialRefund),
	often("refund, reaching the whale's balance", after(
		event("purchase", `{"order_id":"{new}","uid":"whale","item_id":10,"valid_until":"2099-01-01T00:00:00Z"}`, "purchase/{new}", `"granted"`),
		ask("POST /v1/users/whale/items/10/use", `{"quantity":1}`, "remaining"),
		event("refund", `{"order_id":"{new}"}`, "purchase/{new}", `"quantity":1,"spent":0`))),
	often("reversal", after(partialRefund, event("refund_reversal", `{"order_id":"{order}","refund_id":"R{n}"}`, "purchase/{order}", `"undone":true`))),
	often("pass", buy("{uid}", "20")),
	often("purchase, with a weekly limit", buy("{uid}", "21")),
	often("campaign event", event("campaign", `{"campaign":"c{n}","uid":{uid},"item_id":10}`, "campaign/c{n}:{uid}", `"granted"`)),
	often("declared source", event("checkin", `{"id":"{new}","uid":{uid},"item_id":10}`, "checkin/{new}", `"granted"`)),
	often("scheduled, parked", event("purchase", `{"order_id":"{new}","uid":{uid},"item_id":10,"deliver_at":"2099-01-01T00:00:00Z"}`, "purchase/{new}", "scheduled")),
	thrice("scheduled, delivered", after(event("purchase", `{"order_id":"{new}","uid":{uid},"item_id":10,"deliver_at":"{soon}"}`, "purchase/{new}", ""),
		eventually(get("/v1/receipts/purchase/{new}", `"granted"`)))),

	often("GET backpack", get("/v1/users/{uid}/backpack", "Gem")),
	often("GET backpack, whale, uncached", after(buy("whale", "10"), get("/v1/users/whale/backpack", "Gem"))),
	often("GET history", get("/v1/users/{uid}/history", "{order}")),
	often("GET history, whale", get("/v1/users/whale/history", `"next"`)),
	often("POST use", ask("POST /v1/users/{uid}/items/10/use", `{"quantity":1}`, "remaining")),
	often("POST use, whale", ask("POST /v1/users/whale/items/10/use", `{"quantity":1}`, "remaining")),
	often("POST buy", buyBoost),
	often("POST buy, whale", ask("POST /v1/users/whale/items/21/buy", `{"quantity":1}`, `"paid"`)),
	often("GET offers", get("/v1/users/{uid}/offers", "resets_at")),
	often("GET history, with refunds", after(partialRefund, get("/v1/users/{uid}/history?refunds=true", `"refund"`))),
	often("POST name", after(register, ask("POST /v1/users/{new}/name", `{"name":"renamed{n}"}`, "renamed{n}"))),
	often("PUT badge", after(register, ask("PUT /v1/users/{new}/badge", `{"item_id":3}`, `"badge":3`))),
	often("DELETE badge", ask("DELETE /v1/users/{uid}/badge", "", "")),
	often("GET users?name=", after(register, get("/v1/users?name=PLAYER{n}", "{new}"))),
	often("GET export", get("/v1/users/{uid}/export", `"complete": true`)),
	often("GET items", get("/v1/items", "stock_left")),
	often("GET item", get("/v1/items/11", "stock_left")),
	often("GET receipt", get("/v1/receipts/purchase/{order}", `"granted"`)),
	often("POST events", ask("POST /v1/events", `{"type":"purchase","order_id":"{new}","uid":{uid},"item_id":10}`, `"granted"`)),
	often("GET openapi.json", get("/v1/openapi.json", "get-backpack")),
	often("/healthz", get("/healthz", "ok")),
	often("/readyz", get("/readyz", `"ready":true`)),
	often("/metrics", get("/metrics", `grantworker_parked_events{reason="scheduled"}`)),

	often("console: sign in", signIn),
	often("console: overview", get("/console", "Scheduled")),
	often("console: search, order", get("/console/search?q={order}", "was granted")),
	often("console: search, whale", get("/console/search?q=whale", "Older")),
	often("console: search, viral message", get("/console/search?q=viral", "different likers")),
	often("console: parked", get("/console/parked", "Newer events")),
	often("console: parked, a rare reason", get("/console/parked?reason=conflict", "Nothing is parked here")),
	often("console: parked event", onParked(func(id string) step { return get("/console/parked/"+id, "{new}") })),
	often("console: retry", onParked(func(id string) step { return ask("POST /console/parked/"+id+"/retry", "form={new}", "Retried") })),
	often("console: discard", onParked(func(id string) step {
		return ask("POST /console/parked/"+id+"/discard", "form={new}&note=test", "Discarded")
	})),
	often("console: sign out", after(signIn, ask("POST /console/sign-out", "", "Sign in"))),

	thrice("migrate", shell("grantworker migrate", "")),
	thrice("status", shell("grantworker status", "scheduled")),
	thrice("explain --order", shell("grantworker explain --order {order}", "was granted")),
	thrice("explain --uid", shell("grantworker explain --uid {uid}", "{order}")),
	thrice("explain --uid, whale", shell("grantworker explain --uid whale", "older backpack rows")),
	thrice("explain --message, viral", shell("grantworker explain --message viral", "different likers")),
	thrice("explain --source", shell("grantworker explain --source campaign --id big:20001", "was granted")),
	thrice("explain --name", after(register, shell("grantworker explain --name PLAYER{n}", "{new}"))),
	thrice("user export", shell("grantworker user export --uid {uid}", "{order}")),
	thrice("user export, whale", shell("grantworker user export --uid whale", `"complete": true`)),
	thrice("report, a day", shell("grantworker report --since 2019-01-01 --until 2019-01-02", "Gem")),
	thrice("report, all time", shell("grantworker report --by source,item --csv", "Gem")),
	thrice("campaign show", shell("grantworker campaign show big", "granted")),
	thrice("parked list", shell("grantworker parked list", "There are more")),
	thrice("parked list --reason", shell("grantworker parked list --reason unknown_item", "999")),
	thrice("parked list --type", shell("grantworker parked list --type refund", "No parked")),
	thrice("parked list --source", shell("grantworker parked list --source checkin", "No parked")),
	thrice("parked list --uid", shell("grantworker parked list --uid 20001", "later:20001")),
	thrice("parked list --campaign", shell("grantworker parked list --campaign big", "No parked")),
	thrice("parked show", onParked(func(id string) step { return shell("grantworker parked show "+id, "{new}") })),
	thrice("parked retry --reason", shell("grantworker parked retry --reason conflict", "No parked")),
	thrice("parked retry --payload", onParked(func(id string) step {
		return file(`{"order_id":"{new}","uid":{uid},"item_id":10}`, shell("grantworker parked retry "+id+" --payload {file}", "granted"))
	})),
	thrice("parked discard", onParked(func(id string) step { return shell("grantworker parked discard "+id, "Discarded 1") })),
	thrice("pause", then(pause, resume)),
	thrice("resume", after(pause, resume)),
	thrice("revoke --order", shell("grantworker revoke --order {order} --reason test --yes", "Revoked 1")),
	thrice("revoke, an exchange", after(buyBoost,
		then(shell("grantworker revoke --order bench:{new} --source exchange --reason test --yes", ""), get("/v1/receipts/exchange/bench:{new}", `"revoked"`)))),
	thrice("reinstate --order", after(partialRefund,
		then(shell("grantworker reinstate --order {order} --reason test --yes", ""), get("/v1/receipts/purchase/{order}", `"undone":true`)))),
	thrice("give", adjust("give", `"granted"`)),
	thrice("take", adjust("take", `"revoked"`)),
	thrice("revoke --campaign --uid", after(event("campaign", `{"campaign":"c{n}","uid":{uid},"item_id":10}`, "campaign/c{n}:{uid}", `"granted"`),
		then(shell("grantworker revoke --campaign c{n} --uid {uid} --reason test --yes", ""), get("/v1/receipts/campaign/c{n}:{uid}", `"revoked"`)))),
	thrice("import, one row", file("uid,item_id,status,idempotent,create_time\n{uid},10,0,10_3_{new},2024-05-19T09:47:13Z\n", shell("grantworker import {file}", ""))),
	thrice("catalog check", file(breadthCatalog, shell("grantworker catalog check {file}", ""))),
	thrice("catalog show", shell("grantworker catalog show", "Shard")),
	thrice("catalog apply: restock", then(changeCatalog("stock: 1000}", "stock: 2000}"), usualCatalog)),
	whole("catalog apply: limit a rare item", then(changeCatalog("Shard,", "Shard, stock: 5, max_per_user: 1,"), usualCatalog)),
	whole("catalog apply: remove an item", then(changeCatalog("  - {id: 12,", "# "), usualCatalog)),

	thrice("publisher send", file("order_id,uid,item_id\n{new},{uid},10\n", shell("publisher send {file} --type purchase --wait", "granted"))),
	thrice("publisher send --dry-run", orders("send {file} --type purchase --dry-run", "duplicate")),
	thrice("publisher reconcile", orders("reconcile {file} --type purchase", "matching")),
	thrice("publisher campaign", file("{uid}\n", shell("publisher campaign c{n} {file} --item 10 --wait", "granted"))),
	thrice("publisher campaign --dry-run", file("{uid}\n{n}\n", shell("publisher campaign c{n} {file} --item 10 --dry-run", "granted"))),
	thrice("publisher replay --type", shell("publisher replay --type checkin --wait", "duplicate")),

	whole("catalog apply: remove an unsold bundle", then(changeCatalog("  - {id: 101,", "# "), usualCatalog)),
	whole("catalog apply: first stock and cap on gems", limitGems),
	whole("catalog apply: lift them", usualCatalog),
	whole("slowest purchase during both", slowestDuring(after(limitGems, usualCatalog), buy("{uid}", "10"))),
	whole("campaign list, with one scheduled", shell("grantworker campaign list", "later")),
	whole("campaign show --csv", shell("grantworker campaign show big --csv", "granted")),
	whole("revoke --campaign, preview", shell("grantworker revoke --campaign big --reason test", "Would revoke")),
	whole("revoke --campaign", shell("grantworker revoke --campaign big --reason test --yes", "Revoked")),
	whole("revoke --campaign, scheduled", shell("grantworker revoke --campaign later --reason test --yes", "Cancelled")),
	thrice("user erase, preview", shell("grantworker user erase --uid {uid} --reason test", "ledger lines")),
	thrice("user erase", shell("grantworker user erase --uid {uid} --reason test --yes", "Erased 1 user")),
	often("DELETE /v1/users/{uid}", ask("DELETE /v1/users/{uid}", "", "")),
	whole("audit", shell("grantworker audit", "")),
}
