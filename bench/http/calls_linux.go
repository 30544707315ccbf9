package main

import (
	"fmt"
	"net"
	"os"
	"time"
)

// emptyMessage is a gRPC request for the health of a whole server.
const emptyMessage = "\x00\x00\x00\x00\x00"

// startCallsOrigin runs serveCalls in a process of its own, beside the load.
func (l *lab) startCallsOrigin() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	address := fmt.Sprint("127.0.0.1:", l.origin.Calls)
	cmd := l.pinned(l.loadCore, self, "-serve-grpc", address)
	if err := cmd.Start(); err != nil {
		return err
	}
	l.servers = append(l.servers, &server{name: "gRPC origin", cmd: cmd})
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return conn.Close()
		} else if time.Now().After(deadline) {
			return fmt.Errorf("starting the gRPC origin: %w", err)
		}
	}
}
