package main

import (
	"errors"
	"fmt"

	"github.com/grantworker/grantworker/client"
)

// playNotification is a real-time developer notification. That holds little but a
// token, so Purchase adds what purchases.productsv2 answers for the token.
type playNotification struct {
	OneTime struct {
		Type  int    `json:"notificationType"`
		Token string `json:"purchaseToken"`
	} `json:"oneTimeProductNotification"`
	Voided struct {
		ProductType int    `json:"productType"`
		RefundType  int    `json:"refundType"`
		Token       string `json:"purchaseToken"`
	} `json:"voidedPurchaseNotification"`
	Purchase playPurchase `json:"purchase"`
}

type playPurchase struct {
	AccountID string `json:"obfuscatedExternalAccountId"`
	Context   struct {
		State string `json:"purchaseState"`
	} `json:"purchaseStateContext"`
	Test  *struct{} `json:"testPurchaseContext"`
	Lines []struct {
		ProductID string `json:"productId"`
		Offer     struct {
			Quantity   int64 `json:"quantity"`
			Refundable int64 `json:"refundableQuantity"`
		} `json:"productOfferDetails"`
	} `json:"productLineItem"`
}

// These are Google's numbers for a notificationType, a productType and a refundType.
const (
	playPurchased  = 1
	playOneTime    = 2
	playFullRefund = 1
)

var errPlayLags = errors.New("the purchase does not yet show what the notification says; fetch it again later")

// The order's id is made from the token, since a purchase with a promo code may have no orderId.
func (n playNotification) events() ([]client.Event, error) {
	voided := n.Voided.ProductType == playOneTime
	switch {
	case n.Purchase.Test != nil:
		return nil, nil
	case voided && n.Voided.RefundType == playFullRefund:
		return []client.Event{client.Refund{OrderID: "play:" + n.Voided.Token, RefundID: "full"}}, nil
	case n.Purchase.Context.State == "CANCELLED":
		return nil, nil // It was never paid, or a full refund has a notification of its own.
	case voided:
		return n.Purchase.refunds("play:" + n.Voided.Token)
	case n.OneTime.Type == playPurchased:
		return n.Purchase.purchase("play:" + n.OneTime.Token)
	}
	return nil, nil
}

func (p playPurchase) purchase(order string) ([]client.Event, error) {
	if p.Context.State != "PURCHASED" {
		return nil, errPlayLags
	}
	purchase := client.Purchase{OrderID: order, UID: p.AccountID}
	for _, line := range p.Lines {
		purchase.Items = append(purchase.Items, client.Item{SKU: line.ProductID, Quantity: line.Offer.Quantity})
	}
	return []client.Event{purchase}, nil
}

// refunds returns one refund for each unit refunded so far, because Google tells
// only what is left. The units of earlier notifications are then duplicates.
func (p playPurchase) refunds(order string) ([]client.Event, error) {
	var refunds []client.Event
	for _, line := range p.Lines {
		for unit := range line.Offer.Quantity - line.Offer.Refundable {
			id := fmt.Sprintf("%s:%d", line.ProductID, unit+1)
			refunds = append(refunds, client.Refund{OrderID: order, RefundID: id, Items: []client.Item{{SKU: line.ProductID}}})
		}
	}
	if len(refunds) == 0 {
		return nil, errPlayLags
	}
	return refunds, nil
}
