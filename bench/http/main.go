// Command http compares Turnout's proxies with HAProxy and nginx, in requests
// per CPU second, and measures their allocations and memory. It exits with 1 if
// a target is missed. It needs Linux, two cores, and what `make tools` installs.
package main

import (
	"flag"
	"os"
	"time"

	"turnout/bench/measure"
)

type options struct {
	rounds        int
	round         time.Duration
	turnout, only string
}

func main() {
	var o options
	flag.IntVar(&o.rounds, "rounds", 11, "how many times to measure each balancer")
	flag.StringVar(&o.only, "only", "", `run only the workloads whose names hold this text; "observing", "allocations" and "memory" are three more`)
	flag.DurationVar(&o.round, "round", time.Second, "the length of one measurement, in whole seconds")
	flag.StringVar(&o.turnout, "turnout", "", "a turnout binary to measure; by default it is built")
	flag.Parse()
	if o.rounds < 1 || o.round < time.Second {
		flag.Usage()
		os.Exit(2)
	}

	measure.Main(run, o)
}
