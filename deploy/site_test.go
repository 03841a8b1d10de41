package deploy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers"
)

// password is that of every role and user.
var password = "p" + rand.Text()

func setNATSPasswords() {
	for _, user := range []string{"SHOP", "CHAT", "SIGNUP", "PAYMENTS", "WORKER", "OPERATOR", "AUDITOR", "ADMIN"} {
		_ = os.Setenv("NATS_"+user+"_PASSWORD", password)
	}
}

// site is a Postgres with the shipped roles, and a NATS with the shipped users.
type site struct {
	t        *testing.T
	postgres *servers.Postgres
	nats     *servers.NATS
	// admin is the superuser's connection to the database.
	admin *pgx.Conn
	// ca is set when the servers speak TLS.
	ca string
	// domain is set when nats is a leaf node, and the streams are on its hub.
	domain client.Domain
}

// newSite runs roles.sql as a managed Postgres would have it: as no superuser.
func newSite(t *testing.T) *site {
	postgres, err := servers.StartPostgres(t.Context(), servers.PostgresOptions{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(postgres.Stop)
	s := &site{t: t, postgres: postgres}
	s.exec(s.connect(postgres.URL()), "create role game login createrole password '"+password+"'",
		"create database game owner game", "revoke connect on database game from public")
	s.exec(s.connect(s.databaseURL("game")), readFile(t, "postgres/roles.sql"))
	s.admin = s.connect(postgres.DatabaseURL("game"))
	for _, role := range []string{"migrator", "worker", "reader"} {
		s.exec(s.admin, "alter role grantworker_"+role+" password '"+password+"'")
	}
	return s
}

func startNATS(t *testing.T, configFile string) *servers.NATS {
	server, err := servers.StartNATS(t.Context(), servers.NATSOptions{Dir: t.TempDir(), ConfigFile: configFile})
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return server
}

func (s *site) connect(databaseURL string) *pgx.Conn {
	conn, err := pgx.Connect(s.t.Context(), databaseURL)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(s.t.Context()) })
	return conn
}

func (s *site) exec(conn *pgx.Conn, statements ...string) {
	for _, statement := range statements {
		_, err := conn.Exec(s.t.Context(), statement)
		require.NoError(s.t, err)
	}
}

func (s *site) databaseURL(role string) string {
	mode := "disable"
	if s.ca != "" {
		mode = "verify-full&sslrootcert=" + url.QueryEscape(s.ca)
	}
	return fmt.Sprintf("postgres://%s:%s@%s/game?sslmode=%s", role, password, s.postgres.Addr(), mode)
}

func (s *site) natsURL(user string) string {
	return "nats://" + user + ":" + password + "@" + s.nats.Addr()
}

// as returns the settings of a program with that Postgres role and NATS user.
func (s *site) as(role, user string) settings {
	env := settings{"GRANT_DATABASE_URL": s.databaseURL("grantworker_" + role), "GRANT_MIGRATE": fmt.Sprint(role == "migrator")}
	if user == "" {
		return env
	}
	return with(env, settings{
		"GRANT_NATS_URL": s.natsURL(user), "GRANT_NATS_INBOX_PREFIX": "_INBOX_" + user, "GRANT_NATS_CA": s.ca, "GRANT_NATS_DOMAIN": string(s.domain),
	})
}

func (s *site) connectNATS(t *testing.T, user string) *nats.Conn {
	opts := []nats.Option{
		nats.CustomInboxPrefix("_INBOX_" + user), nats.Timeout(time.Minute),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // tests read LastError
	}
	if s.ca != "" {
		opts = append(opts, nats.RootCAs(s.ca))
	}
	conn, err := nats.Connect(s.natsURL(user), opts...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// column returns a query's values, joined by spaces.
func (s *site) column(t require.TestingT, query string) string {
	rows, _ := s.admin.Query(s.t.Context(), query)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return strings.Join(values, " ")
}

// newCertificate writes a self-signed certificate for a name or an address, and its key.
func newCertificate(t *testing.T, host string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, DNSNames: []string{host},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return writeFile(t, "tls.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))),
		writeFile(t, "tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

// offerTLS has Postgres write the files itself, since it insists on owning its key.
func (s *site) offerTLS(certFile, keyFile string) {
	for name, file := range map[string]string{"server.crt": certFile, "server.key": keyFile} {
		s.exec(s.admin, fmt.Sprintf(`copy (select string_to_table('%s', E'\n')) to program 'umask 077; cat > %s'`, readFile(s.t, file), name))
	}
	s.exec(s.admin, "alter system set ssl = on", "select pg_reload_conf()")
	s.ca = certFile
	fleettest.Await(s.t, func(t *assert.CollectT) { require.Equal(t, "on", s.column(t, "show ssl")) })
}
