package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// ports are where a balancer takes HTTP, HTTPS, TCP, HTTP through its cache, HTTP that it logs, HTTP for many routes, and gRPC.
type ports struct{ Plain, Secure, Stream, Cached, Logged, Routed, Calls int }

func (p ports) plain() string  { return fmt.Sprint("http://127.0.0.1:", p.Plain) }
func (p ports) secure() string { return fmt.Sprint("https://127.0.0.1:", p.Secure) }
func (p ports) stream() string { return fmt.Sprint("http://127.0.0.1:", p.Stream) }
func (p ports) cached() string { return fmt.Sprint("http://127.0.0.1:", p.Cached) }
func (p ports) routed() string { return fmt.Sprint("http://127.0.0.1:", p.Routed) }
func (p ports) calls() string  { return fmt.Sprint("https://127.0.0.1:", p.Calls) }

func freePorts() (p ports, _ error) {
	for _, port := range []*int{&p.Plain, &p.Secure, &p.Stream, &p.Cached, &p.Logged, &p.Routed, &p.Calls} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return p, err
		}
		defer listener.Close()
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return p, nil
}

// keyPair is a self-signed P-256 certificate, in PEM.
type keyPair struct{ Certificate, Key string }

func newKeyPair() (keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return keyPair{}, err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "bench"}, NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return keyPair{}, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return keyPair{encode("CERTIFICATE", certificate), encode("PRIVATE KEY", private)}, err
}
