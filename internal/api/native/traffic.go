package native

var trafficRoutes = map[string]route{}
