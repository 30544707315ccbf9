package memo

import (
	"runtime"
	"testing"
	"time"
)

func TestAResultLastsAsLongAsItsSource(t *testing.T) {
	var table Table[string, int]
	calls := 0
	work := func(*string) int { calls++; return calls }
	a, b := new("same"), new("same")
	if got := [3]int{table.Of(a, work), table.Of(b, work), table.Of(a, work)}; got != [3]int{1, 2, 1} {
		t.Fatalf("got %v", got)
	}
	deadline := time.Now().Add(time.Minute)
	for key := range table.results.Range {
		for kept := true; kept; _, kept = table.results.Load(key) {
			if runtime.GC(); time.Now().After(deadline) {
				t.Fatal("a result outlives its source")
			}
		}
	}
}
