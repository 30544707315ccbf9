package compile

import (
	"net/netip"

	"cloud.google.com/go/compute/apiv1/computepb"

	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

// checkPlacement holds a resource to the subnetworks that it names.
func (u *unit) checkPlacement(r *resource.Resource) {
	switch spec := r.Spec.(type) {
	case resource.Placed:
		u.checkSubnetwork("subnetwork", spec)
	case *computepb.Instance:
		for i, nic := range spec.NetworkInterfaces {
			u.checkSubnetwork(item("networkInterfaces", i)+".subnetwork", nic)
		}
	}
	for _, slot := range r.Slots() {
		if slot.Subnetwork == "" || !slot.Internal || !slot.Address().Is4() {
			continue
		}
		if own, ok := u.set.SubnetworkRange(u.Key, slot.Network, slot.Subnetwork); ok && !own.Prefix.Contains(slot.Address()) {
			reason := resource.Invalid
			if u.Key.Kind == resource.Instance {
				reason = resource.Warning // the machine has the address that it has
			}
			u.Add(reason, slot.Field, "%v is outside the subnetwork's range %v: change one of the two", slot.Address(), own.Prefix)
		}
	}
}

func (u *unit) checkSubnetwork(field string, spec resource.Placed) {
	r := u.set.Follow(spec.GetSubnetwork())
	if r == nil {
		return
	}
	if region := u.Key.Scope.Region(); region != "" && region != r.Key.Scope.Region() {
		u.Refuse(field, "%v is %s, but this %s is %s: use a subnetwork of region %s", r.Key, r.Key.Scope.Describe(), u.Key.Kind.Name, u.Key.Scope.Describe(), region)
	}
	if network := r.Spec.(*computepb.Subnetwork).GetNetwork(); spec.GetNetwork() != "" && network != "" && network != spec.GetNetwork() {
		u.Refuse(field, "%v belongs to %s: name that network, or another subnetwork", r.Key, network)
	}
}

// longestSubnetMask leaves a subnetwork eight addresses, as Google does.
const longestSubnetMask = 29

func (u *unit) subnetwork(spec *computepb.Subnetwork) {
	prefix := u.wholeRange("ipCidrRange", spec.GetIpCidrRange())
	if prefix.IsValid() && (!prefix.Addr().Is4() || prefix.Bits() > longestSubnetMask) {
		u.Refuse("ipCidrRange", "%v can't be a subnetwork: use an IPv4 range of /%d or wider", prefix, longestSubnetMask)
	}
	u.furtherRanges(spec)
	network := u.set.Follow(spec.GetNetwork())
	if network == nil {
		return
	}
	for key := range u.set.UsersOfKind(network.Key, resource.Subnetwork) {
		other, _ := netip.ParsePrefix(u.set.Get(key).Spec.(*computepb.Subnetwork).GetIpCidrRange())
		if key != u.Key && other.Overlaps(prefix) {
			u.Refuse("ipCidrRange", "%v overlaps %v of %s: choose another range", prefix, other, key.Path())
			return
		}
	}
}

// wholeRange reads a range that must start at its first address.
func (u *unit) wholeRange(field, text string) netip.Prefix {
	prefix := u.addressRange(field, text)
	if prefix != prefix.Masked() {
		u.Refuse(field, "%v starts in the middle of a range: write %v", prefix, prefix.Masked())
	}
	return prefix
}

func (u *unit) reservation(spec *computepb.Address) {
	if spec.Address == nil {
		return // it was refused before one could be assigned
	}
	address := u.address("address", spec.GetAddress())
	if address.IsUnspecified() {
		u.Refuse("address", "%v can't be reserved: give one address, or none to have one assigned", address)
	}
	u.checkVersion(spec.GetIpVersion(), address)
	for _, kind := range append([]*resource.Kind{resource.Address, resource.ForwardingRule, resource.GDCSubnet}, resource.ObjectRules...) {
		for holder := range u.set.Holders(address, kind) {
			// Reserving the address of one's own rule keeps it past the rule.
			if holder != u.Key && (kind != resource.ForwardingRule || holder.Project != u.Key.Project) {
				u.Refuse("address", "%v is already taken by %s: choose another, or give none to have one assigned", address, nameFor(u.Key, holder))
				return
			}
		}
	}
}

func (u *unit) checkNotReservedElsewhere(field string, address netip.Addr) {
	for holder := range u.set.Holders(address, resource.Address) {
		if holder.Project != u.Key.Project {
			u.Refuse(field, "%v is reserved by another project: choose another, or give none to have one assigned", address)
		}
	}
}

func (u *unit) addressPool(spec *turnoutpb.AddressPool_Spec) {
	if spec == nil {
		u.Refuse("spec", "is required: give it a scheme and cidrs")
	}
	for i, text := range spec.GetCidrs() {
		prefix := u.wholeRange(item("spec.cidrs", i), text)
		if first := prefix.Addr(); first.IsUnspecified() || first.IsMulticast() || first.Is4In6() {
			u.Refuse(item("spec.cidrs", i), "%v holds addresses that no rule can have: use a range of unicast addresses", prefix)
		}
	}
}

func (u *unit) settings(spec *turnoutpb.Settings_Spec) {
	for r := range u.set.List(resource.Settings, "") {
		if r.Key != u.Key {
			u.Refuse("metadata.name", "there is only one Settings, and %q exists: use that name", r.Key.Name)
		}
	}
	for i, text := range spec.GetAllowedTargets() {
		u.wholeRange(item("spec.allowedTargets", i), text)
	}
	u.checkAnnounced("spec.arp", spec.GetArp())
	u.dnsServers(spec)
	u.checkPlatforms(spec.GetServerless())
	listed := map[string]bool{}
	for i, region := range spec.GetRegions() {
		for _, name := range append([]string{region.GetName()}, region.Nearest...) {
			if err := resource.CheckName(name); err != nil {
				u.Refuse(item("spec.regions", i), "%v", err)
			}
		}
		if listed[region.GetName()] {
			u.Refuse(item("spec.regions", i)+".name", "is listed twice: merge the two")
		}
		listed[region.GetName()] = true
	}
	u.checkUpstreams(spec.GetUpstreams())
	u.checkACME(spec.GetAcme())
	u.checkGeoDatabases(spec)
	u.checkTracing(spec.GetTracing())
	u.checkOIDC(spec.GetOidc())
	u.checkBuckets(spec.GetBuckets())
	for i, zone := range spec.GetZones() {
		if err := resource.InZone(zone).Check(); err != nil {
			u.Refuse(item("spec.zones", i), "%v", err)
		}
	}
}
