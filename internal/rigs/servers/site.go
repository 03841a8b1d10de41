package servers

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrInUse means that a running server already keeps its data in the folder.
var ErrInUse = errors.New("in use by a running server")

// A site is what a server keeps across restarts: its port and its files.
type site struct {
	base string // <dir>/<server name>; the log, lock and password add a suffix
	port int
}

func newSite(dir, name string, port int) (site, error) {
	if dir == "" {
		return site{}, errors.New("no folder given for its data")
	}
	base, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return site{}, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return site{}, err
	}
	if port == 0 {
		port, err = FreePort()
	}
	return site{base: base, port: port}, err
}

// Port returns the TCP port that the server listens on.
func (s site) Port() int { return s.port }

// Addr returns the server's host:port.
func (s site) Addr() string { return address(s.port) }

// claim takes the site for one run of its server.
func (s site) claim() (release func(), err error) {
	lock, err := os.OpenFile(s.base+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	release = func() {
		// Closing is not enough while a child that is being forked has a copy.
		_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
		_ = lock.Close()
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("%s is %w; stop that one, or choose another folder", filepath.Dir(s.base), ErrInUse)
	}
	if err == nil {
		err = checkPort(s.port)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// password returns the site's password, making one on first use. Loopback is
// open to every local user, and a database superuser can run programs.
func (s site) password() (string, error) {
	path := s.base + ".password"
	kept, err := os.ReadFile(path)
	if len(kept) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return string(kept), err
	}
	made := rand.Text()
	return made, os.WriteFile(path, []byte(made), 0o600)
}
