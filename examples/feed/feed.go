// Package feed stands in for a webhook's HTTP handler, so that the recipes run
// without a provider's account. It reads notifications from standard input.
package feed

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/examples/connect"
)

// Run publishes the events of each notification, and stops at the first error.
// A handler would answer that with 500, so that the provider sends it again.
func Run[Notification any](ctx context.Context, translate func(Notification) ([]client.Event, error)) error {
	c, disconnect, err := connect.Open()
	if err != nil {
		return err
	}
	defer disconnect()
	input := jsontext.NewDecoder(os.Stdin)
	for number := 1; ; number++ {
		var notification Notification
		var events []client.Event
		err := json.UnmarshalDecode(input, &notification)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			events, err = translate(notification)
		}
		if err == nil {
			err = c.Publish(ctx, events...)
		}
		if err != nil {
			return fmt.Errorf("notification %d: %w", number, err)
		}
	}
}
