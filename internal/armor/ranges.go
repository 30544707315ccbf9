package armor

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// noRule comes after every rule's index.
const noRule = math.MaxInt32

// claim is one range of a rule's.
type claim struct {
	netip.Prefix
	rule int
}

// rangeTable cuts all addresses into spans, in order, and gives each the first rule that covers it.
type rangeTable struct {
	starts []netip.Addr
	rules  []int32
}

var everyAddress = []claim{{netip.MustParsePrefix("0.0.0.0/0"), noRule}, {netip.MustParsePrefix("::/0"), noRule}}

// newRangeTable walks the claims from the outermost in, since two prefixes either nest or are apart.
func newRangeTable(claims []claim) (t rangeTable) {
	claims = append(claims, everyAddress...)
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Or(a.Addr().Compare(b.Addr()), cmp.Compare(a.Bits(), b.Bits())) })
	var around []claim
	leaveFor := func(next netip.Addr) {
		for len(around) > 0 && !around[len(around)-1].Contains(next) {
			after := netipx.PrefixLastIP(around[len(around)-1].Prefix).Next()
			if around = around[:len(around)-1]; after.IsValid() {
				t.begin(after, around[len(around)-1].rule)
			}
		}
	}
	for _, c := range claims {
		if leaveFor(c.Addr()); len(around) > 0 {
			c.rule = min(c.rule, around[len(around)-1].rule)
		}
		around = append(around, c)
		t.begin(c.Addr(), c.rule)
	}
	leaveFor(netip.Addr{})
	return t
}

// begin adds a span, in place of one that would be left empty.
func (t *rangeTable) begin(start netip.Addr, rule int) {
	if last := len(t.starts) - 1; last >= 0 && t.starts[last] == start {
		t.starts, t.rules = t.starts[:last], t.rules[:last]
	}
	if last := len(t.starts) - 1; last < 0 || t.rules[last] != int32(rule) {
		t.starts, t.rules = append(t.starts, start), append(t.rules, int32(rule))
	}
}

// first returns the index of a rule, or noRule.
func (t *rangeTable) first(address netip.Addr) int {
	at, isStart := slices.BinarySearchFunc(t.starts, address, netip.Addr.Compare)
	if !isStart && at > 0 {
		at--
	}
	return int(t.rules[at])
}
