package consumer_test

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

// tap is a proxy that looks at what passes between the replicas and a server.
type tap struct {
	toServer, toReplica atomic.Pointer[func([]byte) []byte]
}

func newTap(t *testing.T, f *fleettest.Fleet, setting string) *tap {
	u, listener, p := must(url.Parse(f.Settings[setting])), must(net.Listen("tcp", "127.0.0.1:0")), new(tap)
	t.Cleanup(func() { _ = listener.Close() })
	server := u.Host
	u.Host = listener.Addr().String()
	f.Settings[setting] = u.String()
	go func() {
		for replica, err := listener.Accept(); err == nil; replica, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", server); err == nil {
				go pass(upstream, replica, &p.toServer)
				go pass(replica, upstream, &p.toReplica)
			}
		}
	}()
	return p
}

func pass(to io.WriteCloser, from io.Reader, filter *atomic.Pointer[func([]byte) []byte]) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		data := buffer[:n]
		if change := filter.Load(); change != nil {
			data = (*change)(data)
		}
		_, _ = to.Write(data)
	}
}

// holdFrom keeps back all that a replica sends, from the moment that it sends the text.
func (p *tap) holdFrom(text string) (held <-chan struct{}, resume func()) {
	holding, resumed := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(holding); <-resumed })
	p.toServer.Store(new(func(data []byte) []byte {
		if bytes.Contains(data, []byte(text)) {
			hold()
		}
		return data
	}))
	return holding, func() { close(resumed) }
}

// reword changes the server's answers. The new text must be as long as the old.
func (p *tap) reword(from, to string) { p.toReplica.Store(replacing(from, to)) }

// divert is reword for the replicas' requests.
func (p *tap) divert(from, to string) { p.toServer.Store(replacing(from, to)) }

func replacing(from, to string) *func([]byte) []byte {
	return new(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(from), []byte(to)) })
}
