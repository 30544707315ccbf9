package node

import (
	"log/slog"
	"os"
	"time"

	"turnout/internal/cache"
	"turnout/internal/datadir"
	"turnout/internal/handover"
	"turnout/internal/networks"
)

// Options are the settings that differ between nodes.
type Options struct {
	Files      []string // files and directories of resources
	DataDir    datadir.Dir
	API        string // host and port
	Name       string // empty for the one that the node had, or else the machine's
	Zone       string // empty to serve the rules of every region
	Interfaces networks.Interfaces
	XDP        bool
	Clsact     bool
	// BPFFS is where passthrough is pinned. Without it, forwarding ends with the node.
	BPFFS string

	// APICert and APIKey are PEM files. Without them, the API listens off
	// loopback only if APIInsecure is set.
	APICert, APIKey string
	APIInsecure     bool
	// XDS is the host and port of the xDS server, or empty for none. Off loopback it needs the two PEM files.
	XDS, XDSCert, XDSKey string
	// KeyFile holds the key to the store's secrets, in place of the data directory's.
	KeyFile string

	// Etcd has the URLs of a fleet's store, and is empty for a single node. The three after it are PEM files.
	Etcd                      []string
	EtcdCA, EtcdCert, EtcdKey string
	// PeerAddress is the host and port where other nodes reach this one, or empty to have it chosen.
	PeerAddress string

	// MemoryLimit is what the node sheds work to stay under, in bytes, or 0.
	MemoryLimit uint64
	// Cache bounds what the node keeps of responses. It is nil for the defaults, in the data directory.
	Cache *cache.Options

	// TrafficLog is a file, LogToStdout, LogNowhere, or empty for the data directory's.
	TrafficLog string

	Log *slog.Logger
	// Reload has the files and the certificates read again for each value that it gives.
	Reload <-chan os.Signal
	// Upgrade has Program take over for each value that it gives.
	Upgrade <-chan os.Signal
	Program string
	// UpgradeDrain is how long connections may stay with a process that has been replaced.
	UpgradeDrain time.Duration
	// Predecessor is nil unless this process is to take over from another.
	Predecessor *handover.Line
}

func (o *Options) inFleet() bool { return len(o.Etcd) > 0 }
