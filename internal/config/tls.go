package config

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
)

// loadTLS reads the files of the settings prefix_CA, prefix_CERT and
// prefix_KEY. It returns nil if none is set.
func loadTLS(m *Mistakes, prefix, ca, cert, key string) *tls.Config {
	if ca == "" && cert == "" && key == "" {
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		config.RootCAs = x509.NewCertPool()
		pem, err := os.ReadFile(ca) //nolint:gosec // The operator names the file.
		m.add(prefix+"_CA", err)
		m.require(prefix+"_CA", err != nil || config.RootCAs.AppendCertsFromPEM(pem), ca+" holds no PEM certificate")
	}
	m.require(prefix+"_CERT", (cert == "") == (key == ""), "goes together with "+prefix+"_KEY; set both or neither")
	if cert != "" && key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		m.add(prefix+"_CERT", err)
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}

// forEitherHost returns a copy of config that accepts a certificate for host, as well as one
// for the config's own server name.
func forEitherHost(config *tls.Config, host string) *tls.Config {
	either := config.Clone()
	if net.ParseIP(host) == nil { // A handshake can ask for a name, but not for an address.
		either.ServerName = host
	}
	// The built-in check knows only one name, so this one takes its place.
	either.InsecureSkipVerify = true
	either.VerifyConnection = func(state tls.ConnectionState) error {
		leaf, opts := state.PeerCertificates[0], x509.VerifyOptions{DNSName: host, Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
		for _, cert := range state.PeerCertificates[1:] {
			opts.Intermediates.AddCert(cert)
		}
		if config.ServerName != "" && leaf.VerifyHostname(config.ServerName) == nil {
			opts.DNSName = config.ServerName
		}
		_, err := leaf.Verify(opts)
		return err
	}
	return either
}
