package workload

import (
	"fmt"
	"math/rand/v2"
)

const (
	// Caller is the name of the drill's API token.
	Caller = "drill"
	// Spenders is how many callers send requests at once.
	Spenders = 8
	// names is small, so that users compete for them.
	names = 2 * Regulars
)

// Request spends its Item. With a Name it is a rename, and with Buys it is a buy.
type Request struct {
	Key, UID, Name string
	Item, Buys     Item
	Answer         Answer
	// Denial is the code with which it was declined.
	Denial string
}

// Answer is the API's last word on a request.
type Answer int

// The answers.
const (
	Unanswered Answer = iota
	Done
	Declined
)

// NewRequest returns a spender's nth request.
func NewRequest(random *rand.Rand, spender, n int) Request {
	key, user := fmt.Sprintf("request-%d-%d", spender, n), random.IntN(Regulars)
	switch random.IntN(8) {
	case 0, 1:
		// Only one spender renames each user, so that the last name is known.
		return Request{Key: key, UID: User(user + spender - user%Spenders), Name: fmt.Sprintf("hero %d", random.IntN(names)), Item: Item{RenameCard, 1}}
	case 2, 3:
		forSale := []Item{{cloak, 1}, {cloak, 2}, {Pass, 1}, {welcomePack, 1}}
		return buy(key, User(user), forSale[random.IntN(len(forSale))])
	case 4:
		return Request{Key: key, UID: User(user), Item: Item{Potion, 1 + random.IntN(2)}}
	}
	// Enough to draw on several rows, and at times more than there is.
	return Request{Key: key, UID: User(user), Item: Item{Gem, 1 + random.IntN(1<<random.IntN(12))}}
}

func buy(key, uid string, item Item) Request {
	return Request{Key: key, UID: uid, Item: Price(item), Buys: item}
}

// Price is what it costs to buy an item.
func Price(item Item) Item { return Item{Gem, prices[item.ID] * item.Quantity} }

// HTTP returns the path and the body to post.
func (r *Request) HTTP() (path, body string) {
	verb, item := "use", r.Item
	switch {
	case r.Name != "":
		return "/v1/users/" + r.UID + "/name", fmt.Sprintf(`{"name":%q}`, r.Name)
	case r.Buys.ID != 0:
		verb, item = "buy", r.Buys
	}
	return fmt.Sprintf("/v1/users/%s/items/%d/%s", r.UID, item.ID, verb), fmt.Sprintf(`{"quantity":%d}`, item.Quantity)
}

// exchange returns the boundary under which a buy gives its item.
func (r *Request) exchange() (Key, *Boundary) {
	return Key{exchange, Caller + ":" + r.Key}, &Boundary{Claims: []Claim{{UID: r.UID, Asked: Items{r.Buys}}}}
}

// AddRequest adds a request that has had its answer. Only a buy that was done may give anything.
func (s *Script) AddRequest(r Request) {
	s.Requests = append(s.Requests, r)
	if key, b := r.exchange(); r.Buys.ID != 0 && r.Answer == Done && s.Boundaries[key] == nil {
		s.Boundaries[key] = b
	}
}
