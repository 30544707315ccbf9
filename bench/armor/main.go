// Command armor measures what a security policy of 10,000 IP ranges adds to a
// request. It exits with 1 if the target is missed. It needs Linux and wrk.
package main

import (
	"flag"
	"os"

	"turnout/bench/measure"
)

type options struct {
	rounds  int
	turnout string
}

func main() {
	var o options
	flag.IntVar(&o.rounds, "rounds", 11, "how many seconds to measure each policy")
	flag.StringVar(&o.turnout, "turnout", "", "a turnout binary to measure; by default it is built")
	if flag.Parse(); o.rounds < 1 {
		flag.Usage()
		os.Exit(2)
	}
	measure.Main(run, o)
}
