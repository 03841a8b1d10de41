package telling_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/grantworker/grantworker/grants/telling"
)

func TestOnlyWholeWordsTell(t *testing.T) {
	for want, names := range map[telling.Topic][]string{
		0: {"", "account", "country", "discount", "unit_price", "Order Number", "order_num", "online", "partner", "départ",
			"statement", "latest", "exp", "商户订单号"},
		telling.Quantity:                  {"amount", "QTY", "SKUCount", "count2", "total-units", "num", "goods_num", "购买数量", "gem数量"},
		telling.Part:                      {"line_items", "isPartial", "Lineitem name", "订单金额（元）"},
		telling.Expiry:                    {"expires_at", "expiryTimeMillis", "valid_until", "VALIDUNTIL", "validTo", "有效期"},
		telling.Status:                    {"Financial Status", "purchaseState", "交易状态"},
		telling.Undone:                    {"Cancelled at", "is_test"},
		telling.Paid:                      {"livemode", "Paid at"},
		telling.Kind:                      {"交易类型"},
		telling.Quantity | telling.Paid:   {"amount_paid"},
		telling.Quantity | telling.Undone: {"voidedQuantity", "Quantity (- Refund)"},
	} {
		for _, name := range names {
			assert.Equal(t, want, telling.Of(name), name)
			assert.Equal(t, want&telling.Quantity != 0, telling.Speaks(name, telling.Quantity), name)
		}
	}
}
