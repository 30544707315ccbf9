package gce

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"turnout/internal/compile"
	"turnout/internal/pki"
	"turnout/internal/plan"
	"turnout/internal/resource"
)

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000-07:00") }

// view returns a resource as Google's API shows it: with absolute links and
// output-only fields, and without secrets or members.
func (c *call) view(r *resource.Resource) proto.Message {
	bare := *r
	bare.Members = r.Key.Kind.New().Members
	spec := bare.Public(c.link).Spec
	shown := spec.ProtoReflect()
	shown.Set(fieldOf(shown, "id"), protoreflect.ValueOfUint64(r.ID))
	for name, text := range map[string]string{
		"kind": r.Key.Kind.Tag(), "name": r.Key.Name, "creationTimestamp": timestamp(r.Created), "selfLink": c.link(r.Key.Path()),
		"fingerprint": fingerprint(r), "labelFingerprint": partFingerprint(r, "labels"), r.Key.Scope.Field(): c.scopeLink(r.Key.Scope),
	} {
		setText(shown, name, text)
	}
	c.addOutputs(r, spec)
	return spec
}

func (c *call) addOutputs(r *resource.Resource, shown proto.Message) {
	switch shown := shown.(type) {
	case *computepb.Address:
		for rule := range c.set.Holders(r.Slots()[0].Address(), resource.ForwardingRule) {
			shown.Users = append(shown.Users, c.link(rule.Path()))
		}
		if shown.Status = new("RESERVED"); shown.Users != nil {
			shown.Status = new("IN_USE")
		}
	case *computepb.ForwardingRule:
		if f := c.Control.Current().Plan.Frontend(plan.ID(r.Key.Path())); f != nil && f.Passthrough != nil && f.Passthrough.Parent != "" {
			shown.BaseForwardingRule = new(c.link(string(f.Passthrough.Parent)))
		}
	case *computepb.TargetPool:
		for _, managed := range c.set.PoolMembers(r)[len(shown.Instances):] {
			shown.Instances = append(shown.Instances, c.link(managed))
		}
	case *computepb.BackendService:
		for user := range c.set.Users(r.Key) {
			shown.UsedBy = append(shown.UsedBy, &computepb.BackendServiceUsedBy{Reference: new(c.link(user.Path()))})
		}
		showIAP(r, shown)
		if names := keyNames(r); names != nil {
			shown.CdnPolicy = cmp.Or(shown.CdnPolicy, &computepb.BackendServiceCdnPolicy{})
			shown.CdnPolicy.SignedUrlKeyNames = names
		}
	case *computepb.BackendBucket:
		for user := range c.set.Users(r.Key) {
			shown.UsedBy = append(shown.UsedBy, &computepb.BackendBucketUsedBy{Reference: new(c.link(user.Path()))})
		}
		if names := keyNames(r); names != nil {
			shown.CdnPolicy = cmp.Or(shown.CdnPolicy, &computepb.BackendBucketCdnPolicy{})
			shown.CdnPolicy.SignedUrlKeyNames = names
		}
	case *computepb.NetworkEndpointGroup:
		shown.Size = new(int32(len(r.Members.(*resource.EndpointList).NetworkEndpoints)))
		c.showConnection(r, shown)
	case *computepb.ServiceAttachment:
		c.showConsumers(r, shown)
	case *computepb.InstanceGroup:
		shown.Size = new(int32(len(c.instancesOf(r.Key))))
	case *computepb.InstanceGroupManager:
		c.showGroupManager(r, shown)
	case *computepb.Instance:
		c.showInstance(r, shown)
	case *computepb.Network:
		for _, subnetwork := range c.resourcesOf(resource.Subnetwork) {
			if subnetwork.Uses()[r.Key] {
				shown.Subnetworks = append(shown.Subnetworks, c.link(subnetwork.Key.Path()))
			}
		}
	case *computepb.Subnetwork:
		if prefix, err := netip.ParsePrefix(shown.GetIpCidrRange()); err == nil {
			shown.GatewayAddress = new(prefix.Addr().Next().String())
		}
	case *computepb.SslCertificate:
		c.showCertificate(r, shown)
	case *computepb.SslPolicy:
		if shown.EnabledFeatures = shown.CustomFeatures; shown.GetProfile() != "CUSTOM" {
			shown.EnabledFeatures = compile.CipherSuites(shown.GetProfile())
		}
	case *computepb.SecurityPolicy:
		slices.SortFunc(shown.Rules, func(a, b *computepb.SecurityPolicyRule) int { return cmp.Compare(a.GetPriority(), b.GetPriority()) })
		for _, rule := range shown.Rules {
			rule.Kind = new("compute#securityPolicyRule")
		}
	}
}

// showGroupManager reports a group as stable, since no machine is ever on its way.
func (c *call) showGroupManager(r *resource.Resource, shown *computepb.InstanceGroupManager) {
	group := r.Key.Sibling(resource.InstanceGroup)
	shown.InstanceGroup = new(c.link(group.Path()))
	if len(shown.Versions) > 0 {
		shown.InstanceTemplate = shown.Versions[0].InstanceTemplate
	}
	shown.CurrentActions = &computepb.InstanceGroupManagerActionsSummary{None: new(int32(len(c.instancesOf(group))))}
	shown.Status = &computepb.InstanceGroupManagerStatus{
		IsStable:           new(true),
		VersionTarget:      &computepb.InstanceGroupManagerStatusVersionTarget{IsReached: new(true)},
		AllInstancesConfig: &computepb.InstanceGroupManagerStatusAllInstancesConfig{Effective: new(true)},
		Stateful: &computepb.InstanceGroupManagerStatusStateful{
			HasStatefulConfig:  new(shown.StatefulPolicy.GetPreservedState() != nil),
			PerInstanceConfigs: &computepb.InstanceGroupManagerStatusStatefulPerInstanceConfigs{AllEffective: new(true)},
		},
	}
}

func (c *call) showInstance(r *resource.Resource, shown *computepb.Instance) {
	shown.Status = new("RUNNING")
	shown.Tags, shown.Metadata = cmp.Or(shown.Tags, &computepb.Tags{}), cmp.Or(shown.Metadata, &computepb.Metadata{})
	shown.Tags.Fingerprint, shown.Metadata.Fingerprint = new(partFingerprint(r, "tags")), new(partFingerprint(r, "metadata"))
	// Clients expect an attached disk to have become one with a link.
	for _, disk := range shown.Disks {
		if disk.Source == nil && disk.GetType() == "PERSISTENT" {
			disk.Source = new(c.scopeLink(r.Key.Scope) + "/disks/" + cmp.Or(disk.InitializeParams.GetDiskName(), r.Key.Name))
		}
	}
}

func (c *call) showCertificate(r *resource.Resource, shown *computepb.SslCertificate) {
	if managed := c.Managed(c.set, r.Key); managed == nil {
		shown.SelfManaged = &computepb.SslCertificateSelfManagedSslCertificate{Certificate: shown.Certificate}
	} else {
		shown.Managed.Status, shown.Managed.DomainStatus = &managed.Status, managed.Domains
		if pair := c.set.IssuedPair(r.Key); pair != nil {
			shown.Certificate = new(pair.Chain)
		}
	}
	if chain, err := pki.Certificates(shown.GetCertificate()); err == nil {
		shown.ExpireTime, shown.SubjectAlternativeNames = new(timestamp(chain[0].NotAfter)), chain[0].DNSNames
	}
}

func listAvailableFeatures(c *call) error {
	return c.reply(&computepb.SslPoliciesListAvailableFeaturesResponse{Features: compile.CipherSuites("CUSTOM")})
}
