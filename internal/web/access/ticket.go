package access

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

// Ticket returns a new value that stands for the caller without holding the
// token. Any replica can check it, for as long as it knows that token.
func (c *Caller) Ticket() string { return c.Sign(rand.Text()) }

// Sign makes a ticket of a text that has no dot.
func (c *Caller) Sign(nonce string) string {
	mac := hmac.New(sha256.New, c.digest[:])
	mac.Write([]byte(nonce))
	return nonce + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Redeem returns the caller whose ticket this is, or nil.
func (g *Gate) Redeem(ticket string) (caller *Caller) {
	nonce, _, _ := strings.Cut(ticket, ".")
	for i := range g.callers {
		if hmac.Equal([]byte(ticket), []byte(g.callers[i].Sign(nonce))) {
			caller = &g.callers[i]
		}
	}
	return caller
}
