package breaker

import (
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// refusalMemory is how long a refused command counts as a problem. The probe uses
// another command, so its success does not show that the refusal has ended.
const refusalMemory = time.Minute

type failure struct {
	err error
	at  time.Time
}

// note keeps the error of a call or a probe. It must come before Redis is marked as away.
func (b *Breaker) note(err error) {
	// Redis quotes the arguments of a command that it does not know, and those of AUTH are secret.
	if words, _, quotes := strings.Cut(err.Error(), ", with args beginning with"); quotes {
		err = errors.New(words)
	}
	b.failure.Store(&failure{err, time.Now()})
}

// Problem is Check with the cause. It also reports a command that was lately refused.
func (b *Breaker) Problem() error {
	away, last := b.Check(), b.failure.Load()
	if away || last != nil && isRefusal(last.err) && time.Since(last.at) < refusalMemory {
		return last.err
	}
	return nil
}

// isRefusal knows the words for a missing permission, outside a script and inside one.
func isRefusal(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "The user executing the script") ||
		redis.HasErrorPrefix(err, "ACL failure")
}
