package erasure_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/grantworker/grantworker/grants/erasure"
)

func TestOnlyTheMentionGoes(t *testing.T) {
	set := erasure.NewSet([]byte("key"))
	m := set.Mentions([]string{"20001", "7", "a/张"}, []string{"Ada", "10", "item_id"})
	marks := strings.NewReplacer(set.Pseudonym("20001"), "#", set.Pseudonym("7"), "#", set.Pseudonym("a/张"), "#")
	for payload, want := range map[string]string{
		`{"uid":20001,"order_id":"20001-5","item_id":10`:                   `{"uid":#,"order_id":"#-5","item_id":10`,
		`[{"uid":200012,"order_id":20001},{"uid":"20001-b","quantity":7}]`: "",
		`{"message_id":"20001","author_uid":"bob"`:                         "",
		`{"order_id":"7","user_id":"7","name":"Old`:                        `{"order_id":"7","user_id":"#","name":"erased`,
		`uid=7&item=7 from Ada, not Adam`:                                  `uid=#&item=7 from erased, not Adam`,
		`{"name":"Ada","note":"Ada"}`:                                      `{"name":"erased","note":"Ada"}`,
		`{"to":"a\/\u5f20"} 给a/张补发`:                                        `{"to":"#"} 给#补发`,
	} {
		clean := m.Payload(payload)
		assert.Equal(t, cmp.Or(want, payload), marks.Replace(clean))
		assert.Equal(t, clean, m.Payload(clean), "a second pass changes nothing")
	}
}
