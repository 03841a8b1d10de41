package fieldhint

import (
	"strings"
	"unicode"
)

// OrderStands reports whether a value plainly leaves an order standing, in a column whose name
// suggests the topics. Any other value is for a person to judge.
func OrderStands(topics Topic, value string) bool {
	lower := strings.ToLower(value)
	switch {
	case topics&Undone != 0: // Under "Refund status", even "success" undoes the order.
		return isNo(lower)
	case topics&Status != 0:
		return isPaid(lower)
	case topics&Paid != 0: // A time or a sum says yes too.
		return isPaid(lower) || isYes(lower) || strings.ContainsAny(value, "123456789")
	}
	return topics&Kind == 0 || !Suggests(value, Undone)
}

func isPaid(value string) bool {
	switch value {
	case "paid", "charged", "charge", "captured", "success", "succeeded", "successful", "complete", "completed", "trade_success", "production", "live",
		"成功", "支付成功", "交易成功", "已支付", "已付款", "已完成":
		return true
	}
	return false
}

func isYes(value string) bool {
	return value == "true" || value == "t" || value == "yes" || value == "y" || value == "是"
}

func isNo(value string) bool {
	switch value {
	case "", "false", "f", "no", "n", "none", "-", "否", "无":
		return true
	}
	return strings.Contains(value, "0") && !strings.ContainsFunc(value, func(r rune) bool { return unicode.IsLetter(r) || '1' <= r && r <= '9' })
}
