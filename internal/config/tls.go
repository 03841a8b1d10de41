package config

import (
	"crypto/tls"
	"crypto/x509"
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
