// Command stores turns notifications of the App Store and Google Play into
// purchases, refunds and reversals.
//
// It reads them from standard input, already verified and decoded. That is the work
// of the stores' own libraries. docs/recipes.md has the rest.
package main

import (
	"context"
	"errors"
	"log"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/examples/feed"
)

func main() {
	if err := feed.Run(context.Background(), notification.events); err != nil {
		log.Fatal(err)
	}
}

// notification is one line of the input. A real service has a handler for each store.
type notification struct {
	Apple *appleNotification `json:"apple"`
	Play  *playNotification  `json:"play"`
}

func (n notification) events() ([]client.Event, error) {
	switch {
	case n.Apple != nil:
		return n.Apple.events()
	case n.Play != nil:
		return n.Play.events()
	}
	return nil, errors.New(`it has neither "apple" nor "play"`)
}
