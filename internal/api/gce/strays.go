package gce

import "slices"

// Terraform's provider sends a few things that Google's API lacks, and Google
// passes over them. None is a setting, so they are dropped and not refused.

// strayFields are by collection, or by collection and verb.
var strayFields = map[string][]string{
	// It tells the provider itself to clear bgpAlwaysCompareMed.
	"networks": {"routingConfig.deleteBgpAlwaysCompareMed"},
	// With a key for signed URLs, they repeat the path.
	"backendServices.addSignedUrlKey": {"backendService"},
	"backendBuckets.addSignedUrlKey":  {"backendBucket"},
}

// strayParameters are by verb.
var strayParameters = map[string][]string{
	"addRule": {"priority"}, // the body has it too
}

func (c *call) dropStrayFields() {
	for _, path := range slices.Concat(strayFields[c.collection], strayFields[c.collection+"."+c.verb]) {
		c.json.Drop(path)
	}
}

func (c *call) dropStrayParameters() {
	for _, name := range strayParameters[c.verb] {
		c.query.Del(name)
	}
}
