package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"turnout/bench/measure"
)

// measureIdle starts a server, leaves it alone, and then gives it connections that do nothing.
func (l *lab) measureIdle() (met bool, _ error) {
	const rest, connections = 20 * time.Second, 5000
	began := time.Now()
	s, err := l.startExample()
	if err != nil {
		return false, err
	}
	start := time.Since(began)
	time.Sleep(2 * time.Second)
	before, err := measure.CPUTime(s.cmd.Process)
	if err != nil {
		return false, err
	}
	time.Sleep(rest)
	after, err := measure.CPUTime(s.cmd.Process)
	if err != nil {
		return false, err
	}
	empty, err := s.resident()
	if err != nil {
		return false, err
	}
	full, err := s.residentWith(connections)
	if err != nil {
		return false, err
	}
	rows := [][]string{{"a server with examples/http.yaml", "measured", "target"}}
	met = true
	for _, row := range []struct {
		name         string
		figure, most float64
	}{
		{"start to first request, s", start.Seconds(), 1},
		{"idle: resident MB", empty, 100},
		{"idle: % of a core", 100 * (after - before).Seconds() / rest.Seconds(), 1},
		{"resident KB for an idle connection", (full - empty) * 1000 / connections, 2},
	} {
		within := row.figure <= row.most
		rows, met = append(rows, []string{row.name, fmt.Sprintf("%.2f", row.figure), fmt.Sprint("at most ", row.most, ": ", measure.Verdict(within))}), met && within
	}
	return met, measure.Table(os.Stdout, rows...)
}

// startExample serves the README's example, with this run's ports and origin.
func (l *lab) startExample() (*server, error) {
	example, err := os.ReadFile("examples/http.yaml")
	if err != nil {
		return nil, fmt.Errorf("run this from the top of the repository: %w", err)
	}
	at, err := freePorts()
	if err != nil {
		return nil, err
	}
	path, origin := filepath.Join(l.dir, "example.yaml"), strconv.Itoa(l.origin.Plain)
	moved := strings.NewReplacer("8080", strconv.Itoa(at.Plain), "9001", origin, "1, port: 9002", "2, port: "+origin).Replace(string(example))
	if err := os.WriteFile(path, []byte(moved), 0o644); err != nil {
		return nil, err
	}
	command := l.turnoutCommand(filepath.Join(l.dir, "example"))
	if err := l.launch("Turnout", path, at, exec.CommandContext(l.ctx, command[0], command[1:]...)); err != nil {
		return nil, err
	}
	return l.servers[len(l.servers)-1], nil
}

// residentWith opens about 400 connections a second, and makes one request on each.
func (s *server) residentWith(connections int) (float64, error) {
	for range connections {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.Plain))
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: bench\r\n\r\n"); err != nil {
			return 0, err
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return 0, err
		} else if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return 0, fmt.Errorf("a request got %s: %w", response.Status, err)
		}
		time.Sleep(2 * time.Millisecond)
	}
	time.Sleep(3 * time.Second)
	return s.resident()
}
