package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"turnout/bench/measure"
)

const (
	gigabyte     = 1_000_000_000
	transferSize = 10 * gigabyte
	// mostGrowth is in megabytes, from the first half of a transfer to the second.
	// The first may fill the room that Go's collector leaves.
	mostGrowth = 10
)

// measureMemory sends a long body from a fast origin to a client that keeps stopping.
func (l *lab) measureMemory() (met bool, _ error) {
	origin, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return false, err
	}
	defer origin.Close()
	go func() { _ = http.Serve(origin, http.HandlerFunc(serveEndless)) }()
	l.origin.Plain = origin.Addr().(*net.TCPAddr).Port
	s, err := l.another("Turnout", l.onOneCore()...)
	if err != nil {
		return false, err
	}
	rows := [][]string{{"10 GB to a slow client", "resident before, MB", "highest in the first half", "in the second"}}
	met = true
	for _, way := range [][2]string{{"HTTP/1.1", s.plain()}, {"HTTP/2 over TLS", s.secure()}, {"TCP proxy", s.stream()}} {
		before, highest, err := l.download(s, way[1]+"/endless")
		if err != nil {
			return false, fmt.Errorf("%s: %w", way[0], err)
		}
		rows, met = append(rows, []string{way[0], fmt.Sprintf("%.1f", before), fmt.Sprintf("%.1f", highest[0]), fmt.Sprintf("%.1f", highest[1])}), met && highest[1]-highest[0] <= mostGrowth
	}
	err = measure.Table(os.Stdout, rows...)
	fmt.Printf("the target is a growth of at most %d MB: %s\n", mostGrowth, measure.Verdict(met))
	return met, err
}

func serveEndless(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/endless" {
		fmt.Fprint(w, reply)
		return
	}
	piece := make([]byte, transferSize/10_000)
	for range 10_000 {
		if _, err := w.Write(piece); err != nil {
			return
		}
	}
}

// download stops for 50 ms after every 100 MB, and reads the balancer's memory while all is backed up.
func (l *lab) download(s *server, url string) (before float64, highest [2]float64, err error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(l.pair.Certificate))
	client := http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer client.CloseIdleConnections()
	if before, err = s.resident(); err != nil {
		return 0, highest, err
	}
	response, err := client.Get(url)
	if err != nil {
		return 0, highest, err
	}
	defer response.Body.Close()
	for i := range 100 {
		_, err := io.CopyN(io.Discard, response.Body, transferSize/100)
		time.Sleep(50 * time.Millisecond)
		now, readErr := s.resident()
		if err = errors.Join(err, readErr); err != nil {
			return 0, highest, err
		}
		highest[i/50] = max(highest[i/50], now)
	}
	return before, highest, nil
}

// resident returns the server's memory, in megabytes.
func (s *server) resident() (float64, error) {
	process, err := procfs.NewProc(s.cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmRSS) / 1e6, err
}
