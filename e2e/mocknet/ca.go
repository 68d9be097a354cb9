//go:build linux

package mocknet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
)

var authority = sync.OnceValues(func() (*tls.Certificate, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "mocknet CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
})

// CA returns the certificate that vouches for the mocks, as PEM.
func CA(t *testing.T) string {
	t.Helper()
	ca, err := authority()
	harness.Check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}))
}

// NewUser returns a user who trusts the mocks' CA, through NODE_EXTRA_CA_CERTS.
func NewUser(t *testing.T, driver harness.Driver) *harness.User {
	t.Helper()
	start(t)
	user := harness.NewUser(t, driver)
	home := user.In(user.Home)
	home.Write(t, harness.Files{"mocknet-ca.pem": CA(t)})
	user.Env = append(user.Env, "NODE_EXTRA_CA_CERTS="+home.Join("mocknet-ca.pem"))
	return user
}

// ChooseModeLog lets the user's commands, but for installs, reach any public host unasked.
func ChooseModeLog(t *testing.T, user *harness.User) {
	t.Helper()
	user.In(user.FendHome).Write(t, harness.Files{"config.toml": "network.mode = \"log\"\n"})
}

// certificateFor vouches for whichever name the client asks for, and for the address that it dialled.
func certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	ca, err := authority()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "mock"}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if local, ok := hello.Conn.LocalAddr().(*net.TCPAddr); ok {
		template.IPAddresses = []net.IP{local.IP}
	}
	if hello.ServerName != "" {
		template.DNSNames = []string{hello.ServerName}
	}
	return issue(template, ca)
}

// issue makes a self-signed certificate if by is nil.
func issue(template *x509.Certificate, by *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if by == nil {
		by = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, by.Leaf, key.Public(), by.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
