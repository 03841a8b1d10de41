package main

import (
	"fmt"

	"github.com/grantworker/grantworker/client"
)

// appleNotification is a version 2 notification's type, and its decoded signedTransactionInfo.
type appleNotification struct {
	Type        string           `json:"notificationType"`
	Transaction appleTransaction `json:"transaction"`
}

type appleTransaction struct {
	ID        string `json:"transactionId"`
	ProductID string `json:"productId"`
	Quantity  int64  `json:"quantity"`
	// AccountToken is the UUID that the app set. If your uids are not UUIDs, look the user up by it.
	AccountToken   string `json:"appAccountToken"`
	RevocationType string `json:"revocationType"`
	// RevocationPercentage is in thousandths of a percent, of the whole quantity.
	RevocationPercentage int64 `json:"revocationPercentage"`
}

// Apple gives a refund no id, and a reversed transaction no longer has the refund's date.
const appleRefundID = "apple"

func (n appleNotification) events() ([]client.Event, error) {
	t := n.Transaction
	order := "apple:" + t.ID
	switch n.Type {
	case "ONE_TIME_CHARGE":
		items := []client.Item{{SKU: t.ProductID, Quantity: t.Quantity}}
		return []client.Event{client.Purchase{OrderID: order, UID: t.AccountToken, Items: items}}, nil
	case "REFUND":
		items, err := t.refunded()
		return []client.Event{client.Refund{OrderID: order, RefundID: appleRefundID, Items: items}}, err
	case "REFUND_REVERSED":
		return []client.Event{client.Reversal{OrderID: order, RefundID: appleRefundID}}, nil
	}
	return nil, nil
}

// refunded returns no items for a refund of the whole order.
func (t appleTransaction) refunded() ([]client.Item, error) {
	if t.RevocationType != "REFUND_PRORATED" {
		return nil, nil
	}
	const whole = 100_000
	share := t.Quantity * t.RevocationPercentage
	units := (share + whole/2) / whole
	// Apple rounds the percentage, so one of three comes as 33,333.
	if off := share - units*whole; units == 0 || max(off, -off) > t.Quantity {
		return nil, fmt.Errorf("transaction %s is refunded by %g%% of %d, which is no whole number of units; use `grantworker take`",
			t.ID, float64(t.RevocationPercentage)/1000, t.Quantity)
	}
	return []client.Item{{SKU: t.ProductID, Quantity: units}}, nil
}
