package servers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

const loopback = "127.0.0.1"

// Free ports lie below the range that kernels give to outgoing connections, so
// that none of those takes the port of a server that is about to restart.
const firstPort, portCount = 10000, 6000

var reserved struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreePort returns a loopback TCP port that nothing listens on. No other call,
// in any process, returns the same port for as long as this process lives.
func FreePort() (int, error) {
	var err error
	for range 200 {
		port := firstPort + rand.IntN(portCount)
		// The UDP port of the same number is the reservation: it excludes
		// other processes, yet leaves the TCP port to the server.
		var socket net.PacketConn
		if socket, err = net.ListenPacket("udp", address(port)); err != nil {
			continue
		}
		if err = checkPort(port); err != nil {
			_ = socket.Close()
			continue
		}
		reserved.Lock()
		reserved.sockets = append(reserved.sockets, socket)
		reserved.Unlock()
		return port, nil
	}
	return 0, fmt.Errorf("no free port from %d to %d: %w", firstPort, firstPort+portCount-1, err)
}

// FreeAddr is [FreePort] as a host:port.
func FreeAddr() (string, error) {
	port, err := FreePort()
	return address(port), err
}

// checkPort dials rather than listens: a child that is being forked would hold
// a copy of a trial listener, and with it the port, for a moment too long.
func checkPort(port int) error {
	conn, err := net.DialTimeout("tcp", address(port), probeTimeout)
	if err != nil {
		return nil //nolint:nilerr // Nobody answers, so the port is free.
	}
	_ = conn.Close()
	return fmt.Errorf("port %d is in use; stop what listens there, or choose another port", port)
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }
