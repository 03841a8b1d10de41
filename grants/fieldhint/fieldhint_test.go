package fieldhint_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/grantworker/grantworker/grants/fieldhint"
)

func TestOnlyWholeWordsAreHints(t *testing.T) {
	for want, names := range map[fieldhint.Topic][]string{
		0: {"", "account", "country", "discount", "unit_price", "Order Number", "order_num", "online", "partner", "départ",
			"statement", "latest", "exp", "商户订单号"},
		fieldhint.Quantity:                    {"amount", "QTY", "SKUCount", "count2", "total-units", "num", "goods_num", "购买数量", "gem数量"},
		fieldhint.Part:                        {"line_items", "isPartial", "Lineitem name", "订单金额（元）"},
		fieldhint.Expiry:                      {"expires_at", "expiryTimeMillis", "valid_until", "VALIDUNTIL", "validTo", "有效期"},
		fieldhint.Status:                      {"Financial Status", "purchaseState", "交易状态"},
		fieldhint.Undone:                      {"Cancelled at", "is_test"},
		fieldhint.Paid:                        {"livemode", "Paid at"},
		fieldhint.Kind:                        {"交易类型"},
		fieldhint.Quantity | fieldhint.Paid:   {"amount_paid"},
		fieldhint.Quantity | fieldhint.Undone: {"voidedQuantity", "Quantity (- Refund)"},
	} {
		for _, name := range names {
			assert.Equal(t, want, fieldhint.Of(name), name)
			assert.Equal(t, want&fieldhint.Quantity != 0, fieldhint.Suggests(name, fieldhint.Quantity), name)
		}
	}
}
