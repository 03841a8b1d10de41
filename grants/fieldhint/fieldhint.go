// Package fieldhint guesses from its name what an unknown field or column holds, so that one
// which could change a grant, such as "qty_ordered" or "is_test", is not silently ignored.
// Events and files share its one list of words.
package fieldhint

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Topic is what a name may be about. Topics combine with |.
type Topic uint8

// The topics.
const (
	// Quantity is how many: "qty", "amount_paid", "数量".
	Quantity Topic = 1 << iota
	// Part is items, lines or a part of an order: "line_items", "isPartial", "退款金额".
	Part
	// Expiry is when a grant ends: "expires_at", "valid_until", "有效期".
	Expiry
	// Status is how an order stands: "Financial Status", "environment", "业务类型".
	Status
	// Undone is a reason for an order not to stand: "Cancelled at", "is_test", "退款".
	Undone
	// Paid is a reason for it to stand: "is_paid", "livemode", "支付时间".
	Paid
	// Kind is a sort of row, which may be one that is no order: "Event type", "交易类型".
	Kind

	// OrderState is all that may say whether an order stands. [OrderStands] reads the values.
	OrderState = Status | Undone | Paid | Kind
)

// ofEnglish looks up a lower-case word, or two neighbouring words written as one.
func ofEnglish(word []byte) Topic {
	switch string(word) {
	case "quantity", "quantities", "qty", "count", "counts", "cnt", "amount", "amounts", "amt", "units", "pcs",
		"itemnum", "goodsnum", "buynum", "numitems":
		return Quantity
	case "item", "items", "line", "lines", "lineitem", "lineitems", "skus", "part", "parts", "partial", "partially", "partly":
		return Part
	case "expiry", "expire", "expires", "expired", "expiring", "expiration", "ttl", "until", "validuntil", "validto", "validthrough",
		"validity", "endsat":
		return Expiry
	case "status", "state", "result", "outcome", "environment", "transactiontype":
		return Status
	case "refund", "refunds", "refunded", "cancel", "cancelled", "canceled", "cancellation", "void", "voided", "chargeback", "dispute",
		"disputed", "reversed", "reversal", "returned", "revoked", "failed", "deleted", "test", "testmode", "sandbox":
		return Undone
	case "paid", "ispaid", "captured", "livemode", "success":
		return Paid
	case "type", "kind", "mode":
		return Kind
	}
	return 0
}

// ofWholeName looks up the words that are hints only by themselves: "num" is one, and "order_num" is not.
func ofWholeName(word []byte) Topic {
	if string(word) == "num" {
		return Quantity
	}
	return 0
}

// chinese words are found anywhere in a name, since nothing marks where they end.
var chinese = map[Topic][]string{
	Quantity: {"数量", "數量", "个数", "件数", "份数", "数目"},
	Part:     {"商品", "道具", "明细", "部分", "金额"},
	Expiry:   {"过期", "到期", "有效期", "失效"},
	Status:   {"状态", "狀態", "结果", "业务类型"},
	Undone:   {"退款", "退货", "取消", "撤销", "作废", "失败", "测试", "沙箱"},
	Paid:     {"已支付", "已付款", "是否支付", "是否付款", "支付时间", "付款时间"},
	Kind:     {"类型", "類型"},
}

// Suggests reports whether the name may be about any of the topics.
func Suggests(name string, topics Topic) bool { return Of(name)&topics != 0 }

// Of returns all that a name may be about. Only whole words count, so "voidedQuantity"
// suggests a quantity and "account" does not.
func Of(name string) (topics Topic) {
	// The letters so far, in lower case, and where the last two words begin in them.
	letters, previous, start := make([]byte, 0, 64), 0, 0
	endWord := func() {
		if len(letters) > start {
			topics |= ofEnglish(letters[start:])
			if previous < start {
				topics |= ofEnglish(letters[previous:])
			}
			previous, start = start, len(letters)
		}
	}
	han, afterLower := false, false
	for i, r := range name {
		switch {
		case isLower(r):
			letters = append(letters, byte(r))
		case 'A' <= r && r <= 'Z':
			// A capital begins a word in "itemCount", and also in "SKUCount".
			if afterLower || i+1 < len(name) && isLower(rune(name[i+1])) {
				endWord()
			}
			letters = append(letters, byte(unicode.ToLower(r)))
		case r >= utf8.RuneSelf && unicode.Is(unicode.Latin, r):
			letters = utf8.AppendRune(letters, r)
		default:
			han = han || r >= utf8.RuneSelf
			endWord()
		}
		afterLower = isLower(r)
	}
	if endWord(); han {
		topics |= ofChinese(name)
	}
	return topics | ofWholeName(letters)
}

func isLower(r rune) bool { return 'a' <= r && r <= 'z' }

func ofChinese(name string) (topics Topic) {
	for topic, words := range chinese {
		for _, word := range words {
			if strings.Contains(name, word) {
				topics |= topic
			}
		}
	}
	return topics
}
