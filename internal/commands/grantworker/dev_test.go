package grantworker_test

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

var devAccess = regexp.MustCompile(`API='(.+)' TOKEN='(.+)'`)

// post ENVFILE EVENT sends an event to a running dev with its token, and prints the answer.
func post(ts *testscript.TestScript, _ bool, args []string) {
	access := devAccess.FindStringSubmatch(ts.ReadFile(args[0]))
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, access[1]+"/v1/events", strings.NewReader(args[1]))
	ts.Check(err)
	request.Header = http.Header{"Authorization": {"Bearer " + access[2]}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
}
