package gce

import "testing"

// What the real clients turned out to need. Each test stands in for a slow one.

func TestTerraformsStraysAreDropped(t *testing.T) {
	c := start(t)
	c.ok("POST global/networks", `{"name": "n", "routingConfig": {"deleteBgpAlwaysCompareMed": false, "routingMode": "GLOBAL"}}`)
	c.has(c.ok("GET global/networks/n", ""), "routingConfig.routingMode", "GLOBAL")
	c.refused("POST global/networks", `{"name": "m", "deleteBgpAlwaysCompareMed": false}`, 400, "invalid", "unknown field")

	c.ok("POST global/instanceTemplates", `{"name": "t", "properties": {"scheduling": {"nodeAffinities": [null], "preemptible": true}}}`)
	c.has(c.ok("GET global/instanceTemplates/t", ""), "properties.scheduling.preemptible", "true", "properties.scheduling.nodeAffinities", "")

	c.ok("POST regions/local/securityPolicies", `{"name": "p"}`)
	c.ok("POST regions/local/securityPolicies/p/addRule?priority=5", `{"priority": 5, "action": "allow", "match": {"expr": {"expression": "true"}}}`)
	c.has(c.ok("GET regions/local/securityPolicies/p/getRule?priority=5", ""), "action", "allow")
}

// Terraform reads a template by its id, and names it so to a group manager.
func TestAnIDServesAsAName(t *testing.T) {
	c := start(t)
	id := c.ok("POST global/instanceTemplates", `{"name": "t"}`).at("targetId")
	c.has(c.ok("GET global/instanceTemplates/"+id, ""), "name", "t")
	c.refused("GET regions/local/instanceTemplates/"+id, "", 404, "notFound")
	c.refused("GET /compute/v1/projects/other/global/instanceTemplates/"+id, "", 404, "notFound")

	c.ok("POST zones/local-a/instanceGroupManagers", `{"name": "m", "instanceTemplate": "global/instanceTemplates/`+id+`"}`)
	c.has(c.ok("GET zones/local-a/instanceGroupManagers/m", ""), "instanceTemplate", c.link("global/instanceTemplates/t"))
}

// Terraform crashes without a distributionPolicy, and plans to remove empty
// resourcePolicies. gcloud gives up if it can't list autoscalers.
func TestAGroupManagerLooksAsOnGoogle(t *testing.T) {
	c := start(t)
	c.ok("POST regions/local/instanceGroupManagers", `{"name": "m", "resourcePolicies": {}}`)
	c.has(c.ok("GET regions/local/instanceGroupManagers/m", ""), "distributionPolicy.targetShape", "EVEN", "resourcePolicies", "")
	for _, scope := range []string{"regions/local", "zones/local-a", "aggregated"} {
		c.has(c.ok("GET "+scope+"/autoscalers", ""), "items", "")
	}
}

func TestOnlyTerraformGetsHTTPSLinksToInstances(t *testing.T) {
	c := start(t)
	const instance = "zones/local-a/instances/vm"
	c.ok("POST zones/local-a/instances", `{"name": "vm", "networkInterfaces": [{"networkIP": "192.0.2.1"}]}`)
	c.has(c.ok("GET "+instance, ""), "selfLink", c.link(instance))
	c.has(c.send("GET "+instance, "", "User-Agent", "Terraform/1.15.5 terraform-provider-google/7.33.0"),
		"selfLink", "https"+c.link(instance)[len("http"):], "networkInterfaces.0.network", c.link("global/networks/default"))
}
